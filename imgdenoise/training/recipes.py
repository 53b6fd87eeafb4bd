"""Recipes are data: the papers' and ours run through the same loop."""

from dataclasses import dataclass, replace

from imgdenoise.choices import RecipeName
from imgdenoise.errors import ImgdenoiseError

# The second paper's weight on total variation, before and after the recipe's turn.
PAPER_TV = (1e-4, 5e-4)
PAPER_EPOCHS = {"dilated": 40, "elu-tv": 50, "dncnn": 50}
PAPER_TURN_EPOCH = 30
WARM_UP_STEPS = 30


@dataclass(frozen=True)
class Recipe:
    name: RecipeName
    rate: float
    weight_decay: float
    batch: int
    patch: int
    steps: int | None  # the full schedule, where the recipe has one
    turn: float  # the share of the run after which the papers lower the rate and raise beta
    tv: tuple[float, float]
    clipped_share: float  # of patches whose noise is clipped and rounded, as in a file
    sigma_skew: float  # above 1 draws low noise levels more often

    def rate_factor(self, step: int, progress: float) -> float:
        if self.name == "paper":
            return 1.0 if progress < self.turn else 0.1
        return min((step + 1) / WARM_UP_STEPS, 1.0) * (1.0 - progress)

    def tv_weight(self, progress: float) -> float:
        return self.tv[progress >= self.turn]


def recipe_for(model: str, channels: int, name: RecipeName, on_gpu: bool = False) -> Recipe:
    tv = PAPER_TV if model == "elu-tv" else (0.0, 0.0)
    if name == "paper":
        if model not in PAPER_EPOCHS:
            raise ImgdenoiseError(f"the paper recipe is for {', '.join(PAPER_EPOCHS)}, not {model}")
        patch, steps_per_epoch = (40, 1600) if channels == 1 else (50, 3000)
        return Recipe(
            name,
            rate=1e-3,
            weight_decay=1e-4,
            batch=128,
            patch=patch,
            steps=PAPER_EPOCHS[model] * steps_per_epoch,
            turn=PAPER_TURN_EPOCH / PAPER_EPOCHS[model],
            tv=tv,
            clipped_share=0.0,
            sigma_skew=1.0,
        )
    recipe = Recipe(
        name,
        rate=0.012,
        weight_decay=0.02,
        batch=8,
        patch=48 if model in PAPER_EPOCHS else 64,
        steps=None,
        turn=0.6,
        tv=tv,
        # The papers' networks cannot be told of clipping, so it is undone before they run.
        clipped_share=0.0 if model in PAPER_EPOCHS else 0.25,
        sigma_skew=1.3,
    )
    # A CPU gains most from many small steps; a GPU needs large ones to be kept busy.
    return replace(recipe, rate=0.006, batch=32, patch=2 * recipe.patch) if on_gpu else recipe
