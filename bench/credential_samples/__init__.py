"""For each detector, text that must match and text that must not. Built here so that no literal has a token's shape."""

from bench.credential_samples.dice import Dice, Sample
from bench.credential_samples.general import general, harmless
from bench.credential_samples.providers import near_misses, providers

__all__ = ["Sample", "credentials", "lookalikes"]


def credentials(seed: int) -> list[Sample]:
    """At least one sample for each detector."""
    dice = Dice(seed)
    return [*general(dice), *providers(dice)]


def lookalikes(seed: int) -> list[str]:
    """Text that resembles a credential and holds none."""
    dice = Dice(seed)
    return [*harmless(dice), *near_misses(dice)]
