"""`python -m training`."""

import argparse
import ctypes
import platform
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from t2i.commands import Parser
lazy from training import ablation, pipeline, planning, team
lazy from training.evaluation import report
lazy from training.run_folder import Run

SENTENCES_HELP = "UTF-8 text, one sentence a line; COCO captions as .json; or a folder of .txt files"
STEP_HELP = {
    "prepare": "pack the photos and read the sentences",
    "dictionary": "build the concept dictionary and the vocabulary",
    "probe": "learn the sub-folders' names",
    "detect": "find each photo's concepts",
    "seq2seq": "learn to write sentences from concepts",
    "pairs": "write the pseudo pairs",
    "codes": "give each photo its image codes",
    "damsm": "train the text and image encoders",
    "prior": "learn to draw image codes for a sentence",
    "captioner": "learn to write a sentence from an image code",
    "sources": "keep prototypes and fit mixtures, for novel pairs",
    "targets": "keep what the teacher network sees in each photo",
    "gan": "train the GAN on pseudo pairs, with VCD",
    "finetune": "fine-tune it on real sentences, with GSC",
    "rehearse": "draw many pictures, and let the detectors score them",
    "polish": "lean the prior towards the codes that scored well",
    "export": "write RUN/model",
}


def run(out: Path, plan_only: bool, **inputs: Any) -> None:
    def start() -> None:
        plan = planning.make_plan(**inputs)
        planning.check_out(out)
        held.enter_context(pipeline.locked(out))
        planning.open_run(out, plan)

    with team.joined(), ExitStack() as held:
        team.lead(start)
        if not plan_only:
            pipeline.run_all(out)


def step(name: str, folder: Path) -> None:
    with team.joined(), ExitStack() as held:
        team.lead(lambda: held.enter_context(pipeline.locked(Run(folder).folder)))
        pipeline.run_step(folder, name)


def ablate(**options: Any) -> None:
    ablation.main(**options)


def evaluate(**options: Any) -> None:
    report.main(**options)


def _add_inputs(one: argparse.ArgumentParser) -> None:
    one.add_argument(
        "--images", type=Path, required=True, metavar="DIR", help="photos; sub-folder names become concepts"
    )
    one.add_argument("--sentences", type=Path, required=True, metavar="PATH", help=SENTENCES_HELP)
    one.add_argument("--recipe", help="fast (default), paper, hdgan or gan-cls")
    one.add_argument(
        "--detector",
        help="colour, objects[=HUB_ID], faster-rcnn, open=CLASSES.txt or coco=INSTANCES.json, and folders "
        "after a comma (default: colour for flowers, else objects; and folders if there are any)",
    )
    one.add_argument(
        "--settings",
        dest="files",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.toml",
        help="change the recipe; a later file wins",
    )
    one.add_argument(
        "--set",
        dest="overrides",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one setting",
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="python -m training", description="Train a t2i model without captioned images.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    one = commands.add_parser("run", help="run every step; the same command resumes")
    one.set_defaults(command=run)
    _add_inputs(one)
    one.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    one.add_argument("--minutes", type=float, help="time for the whole run, added up over resumes")
    one.add_argument("--from", dest="origin", metavar="MODEL", help="go on from a model")
    one.add_argument("--paired", action="store_true", help="learn from real pairs: the supervised baseline")
    one.add_argument(
        "--plan-only", action="store_true", help="check the inputs and make the run folder, but run no step"
    )

    for name, text in STEP_HELP.items():
        one = commands.add_parser(name, help=text)
        one.set_defaults(command=step, name=name)
        one.add_argument("folder", type=Path, metavar="RUN")

    one = commands.add_parser("evaluate", help="score a model")
    one.set_defaults(command=evaluate)
    one.add_argument("--model", required=True)
    one.add_argument(
        "--images",
        type=Path,
        nargs="+",
        required=True,
        metavar="DIR",
        help="real photos: the training folder, then any held-out ones",
    )
    one.add_argument("--sentences", type=Path, required=True, metavar="PATH", help=SENTENCES_HELP)
    one.add_argument(
        "--pairs",
        type=Path,
        metavar="CAPTIONS.json",
        help="human captions of held-out photos, for R-precision",
    )
    one.add_argument("--samples", type=int, default=5000, help="default: 5000")
    one.add_argument(
        "--unsorted", action="store_true", help="for FID, leave out the training photos in sub-folders"
    )
    one.add_argument("--out", type=Path, metavar="FILE.json", help="also write the figures here")

    one = commands.add_parser("ablate", help="train and score the method with its parts left out")
    one.set_defaults(command=ablate)
    _add_inputs(one)
    one.add_argument(
        "--prompts", type=Path, required=True, metavar="PATH", help="held-out sentences to score on"
    )
    one.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the runs, table and sheet")
    one.add_argument(
        "--minutes", type=float, help="of GAN training for each row (default: the recipe's length)"
    )
    one.add_argument("--samples", type=int, default=5000, help="default: 5000")
    one.add_argument(
        "--rows", dest="chosen", type=int, nargs="+", metavar="N", help="only these, as one process's share"
    )

    _keep_large_blocks()
    return parser.run(arguments, interrupted="Stopped. The same command resumes.")


def _keep_large_blocks() -> None:
    """Have glibc reuse big feature maps' memory, not return it and fault it in again each step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # option numbers from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)  # never
        libc.mallopt(mmap_max, 0)
