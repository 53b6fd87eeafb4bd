"""Tables of receptive fields: the dilated paper's Table I, and any stack of convolutions."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from imgdenoise import catalog, models, weightfile
from imgdenoise.bench.report import MISSING, Table, colour_name
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.models.receptive_field import Layer, network_fields, receptive_fields

TABLE_I_ORDER = ("dilated", "dncnn")


def model_table(names: Sequence[str] = ()) -> Table:
    """A column for each model, or two where gray and colour differ."""
    columns: dict[str, list[int]] = {}
    for name in names or dict.fromkeys([*TABLE_I_ORDER, *models.NAMES]):
        fields = {network.channels: network_fields(network) for network in _networks(name)}
        differ = len(set(map(tuple, fields.values()))) > 1
        for channels, column in fields.items():
            columns[Path(name).name + (f" {colour_name(channels)}" if differ else "")] = column
    rows = [
        [str(number), *map(str, fields)]
        for number, fields in enumerate(zip_longest(*columns.values(), fillvalue=MISSING), 1)
    ]
    rows.append(["Whole", *(str(column[-1]) for column in columns.values())])
    notes = ["A 1x1 convolution widens nothing, and counts with the layer before it."]
    return Table("Table I: receptive field in pixels", ["Layer", *columns], rows, notes)


def _networks(name: str) -> list[models.Network]:
    """An architecture in gray and colour, or the network that a weight file holds."""
    if name in models.NAMES:
        return [models.build(name, channels) for channels in (1, 3)]
    paths = dict.fromkeys(catalog.resolve(name, channels, None) for channels in (1, 3))
    infos = map(weightfile.read_info, paths)
    return [models.rebuild(info.model, info.channels, info.arguments) for info in infos]


def stack_table(layers: Sequence[Layer], size: int) -> Table:
    title = f"Receptive field and output size, for an input of {size} pixels"
    rows = []
    for number, (layer, field) in enumerate(zip(layers, receptive_fields(layers), strict=True), 1):
        if layer.output_size(size) < 1:
            raise ImgdenoiseError(
                f"layer {number} spans {layer.span} pixels, but gets only {size} and "
                f"{layer.padding} of padding on each side: raise --size or --padding"
            )
        size = layer.output_size(size)
        figures = (number, layer.kernel, layer.dilation, layer.stride, layer.padding, field, size)
        rows.append([str(figure) for figure in figures])
    columns = ["Layer", "Kernel", "Dilation", "Stride", "Padding", "Receptive field", "Output size"]
    return Table(title, columns, rows)
