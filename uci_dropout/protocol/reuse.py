"""Which stored run a plan continues, and why it cannot continue another."""

from collections.abc import Iterator
from pathlib import Path

from uci_dropout import store
from uci_dropout._usercode.reads import as_they_are_now
from uci_dropout.errors import InputError
from uci_dropout.store import Record, Run


def find_run(out: Path, key: Record, description: Record, code_folder: Path | None) -> Run:
    """The run with this key. If files that it read have changed, they join the key of a new one."""
    while True:
        run = Run.at(out, key, description)
        changed: Record = {}
        for record in run.splits(skip_damaged=True).values():
            changed |= changed_files(record, code_folder)
        files = dict(sorted((key.get("files", {}) | changed).items()))
        if files == key.get("files", {}):
            return run
        key = key | {"files": files}


def changed_files(record: Record, code_folder: Path | None) -> Record:
    """Of those that a split's code read, with their digests as they are now."""
    then = record.get("files", {})
    now = as_they_are_now(then, code_folder)
    return {name: digest for name, digest in now.items() if digest != then[name]}


def require_one_family(out: Path, name: str, family: str) -> None:
    """Or a gap run would take a standard one's place in its experiment."""
    for folder, *_ in store.experiments(out).get(name, {}).values():
        try:
            stored = Run.open(folder).split_family
        except InputError:
            continue
        if stored != family:
            raise InputError(
                f"{name} has {stored} splits, so give the {family} ones another --name"
            )


def why_not_reused(name: str, run: Run) -> str | None:
    """How `run` differs from the newest one of its dataset under `name`, if that is another."""
    folders = store.experiments(run.folder.parent).get(name, {})
    folder, *_ = folders.get(run.key["dataset"]["name"], [run.folder])
    if folder == run.folder:
        return None
    try:
        earlier = Run.open(folder).key
    except InputError:
        return f"{folder} cannot be read"
    if earlier["format"] != run.key["format"]:
        differences = ["an earlier release's code"]
    else:
        differences = list(_differences(earlier, run.key))
    return f"{folder} becomes {name}~1, since it differs in {'; '.join(differences)}"


def _differences(old: Record, new: Record) -> Iterator[str]:
    for part in _differing(old, new):
        before, after = old.get(part, {}), new.get(part, {})
        if isinstance(after, dict):
            names = _differing(before, after)
            yield f"{part} ({', '.join(names[:5] + ['...'] * (len(names) > 5))})"
        elif part != "departures":  # those follow from the settings
            yield part


def _differing(old: Record, new: Record) -> list[str]:
    return [name for name in old | new if old.get(name, ...) != new.get(name, ...)]
