"""Sentence frames, from which training rows are made.

In a file of frames, "= name" opens a list with one frame a line, and # starts a comment.
In a frame, (a|b) is a choice, and {name} draws from another list.
"""

import random
import re
from pathlib import Path

Frames = dict[str, list[str]]


def read_frames(path: Path) -> Frames:
    text = re.sub("#.*", "", path.read_text(encoding="utf-8"))
    lists = (part.strip().splitlines() for part in text.split("\n= ")[1:])
    return {name: [line for line in lines if line] for name, *lines in lists}


def fill(frame: str, frames: Frames, rng: random.Random) -> str:
    frame = re.sub(r"\((.*?)\)", lambda choice: rng.choice(choice[1].split("|")), frame)
    return re.sub(r"\{(\w+)\}", lambda name: fill(rng.choice(frames[name[1]]), frames, rng), frame)
