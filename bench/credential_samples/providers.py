"""What each provider issues, stated apart from the patterns that find it."""

from bench.credential_samples.dice import Dice, Sample

_ISSUED = {
    "aws_access_key": "aws_access_key_id AKIA<t16> ASIA<t16>",
    "github_token": "github_token ghp_<a36>\ngithub_fine_grained_token github_pat_<a22>_<a59>",
}


def providers(dice: Dice) -> list[Sample]:
    rows = [(signal, *line.split()) for signal, lines in _ISSUED.items() for line in lines.strip().splitlines()]
    return [dice.sample(name, signal, template) for signal, name, *templates in rows for template in templates]


def near_misses(dice: Dice) -> list[str]:
    return [dice(template) for template in ("AKIA<t15>", "AKIA<t20>", "QQAKIA<t16>", "ghp_<a16>")]
