"""Pack the photos and copy the sentences into the run folder."""

import numpy as np

from t2i import storage
from t2i.errors import UserError
from training.console import say
from training.inputs import gather
from training.photo_files import read_squares
from training.run_folder import Run
from training.views import STORED_SIZE


def main(run: Run) -> None:
    inputs = gather(run.plan.images, run.plan.sentences, run.plan.paired)
    storage.write_json(run.folder / "corpus.json", inputs.corpus)
    if run.plan.paired:
        storage.write_json(run.folder / "captions.json", inputs.captions)
    paths = list(inputs.photos.values())
    if inputs.set_aside:
        say(
            f"So that no photo meets its own caption, {len(paths)} photos are used without theirs, "
            f"and {inputs.set_aside} others give their sentences alone."
        )
    names: list[str] = []
    problems: list[str] = []
    with storage.atomic(run.folder / "photos.npy") as partial:
        shape = (len(paths), STORED_SIZE, STORED_SIZE, 3)
        pack = np.lib.format.open_memmap(partial, "w+", np.uint8, shape)
        for path, photo in read_squares(paths, STORED_SIZE, "prepare"):
            if isinstance(photo, UserError):
                problems.append(str(photo))
            else:
                pack[len(names)] = np.asarray(photo)
                names.append(path.relative_to(run.plan.images).as_posix())
        pack.flush()
        del pack
    if problems:
        report = run.folder / "skipped.txt"
        report.write_text("\n".join(problems) + "\n", encoding="utf-8")
        say(f"Skipped {len(problems)} unreadable of {len(paths)} files; see {report}. {problems[0]}")
    if len(names) < 2:
        raise UserError(f"{run.plan.images} holds fewer than two readable photos. Add more.")
    storage.write_json(run.folder / "photos.json", names)
