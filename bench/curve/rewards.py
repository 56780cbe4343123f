"""The one reward that both trainers call."""

import re


def correct(completions, answer, **_):
    """1 if the reply's last number is the sum."""
    return [float(re.findall(r"\d+", reply[0]["content"])[-1:] == [right]) for reply, right in zip(completions, answer)]
