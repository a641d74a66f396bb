"""Makes seeded edits in the current folder, in a box or outside: random_edits.py SEED COUNT"""

import os
import random
import shutil
import sys
from pathlib import Path

NAMES = ["a", "b", "c", "A", "d e", "new\nline", "é", "\udcff", "-x", "a.b"]


def is_folder(path):
    return path.is_dir() and not path.is_symlink()


def remove(path):
    shutil.rmtree(path) if is_folder(path) else path.unlink(missing_ok=True)


def free_path(chance):
    """A path with nothing at it, whatever was there or in its way."""
    path = Path(*chance.choices(NAMES, k=chance.randint(1, 3)))
    for folder in reversed(path.parents):
        if not is_folder(folder):
            remove(folder)
            folder.mkdir()
    remove(path)
    return path


def edit(chance):
    paths = sorted(Path(top, name) for top, dirs, files in os.walk(".") for name in dirs + files)
    files = [path for path in paths if path.is_file() and not path.is_symlink()]
    kinds = ["text", "binary", "link"] + (["append", "mode", "remove", "move"] if files else [])
    match chance.choice(kinds):
        case "text":
            free_path(chance).write_text("".join(f"{n}\n" for n in range(chance.randrange(40))))
        case "binary":
            free_path(chance).write_bytes(chance.randbytes(chance.choice([1, 900, 70_000])))
        case "link":
            free_path(chance).symlink_to(chance.choice(NAMES))
        case "append":
            with chance.choice(files).open("a") as file:
                file.write(str(chance.random()))
        case "mode":
            chance.choice(files).chmod(chance.choice([0o644, 0o755]))
        case "remove":
            remove(chance.choice(paths))
        case "move":
            os.rename(chance.choice(paths), "moving")
            os.rename("moving", free_path(chance))


if __name__ == "__main__":
    generator = random.Random(sys.argv[1])
    for _ in range(int(sys.argv[2])):
        edit(generator)
