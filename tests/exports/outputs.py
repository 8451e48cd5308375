"""The same few operations on an output folder, whether it is on a disk or in S3."""

from pathlib import Path

from motionmask.exports import export, list_exports


def exported(source, result, options, out):
    """Export, and give the file or folder of each kind asked for."""
    export(source, result, options, out)
    return [out / str(each.path) for each in list_exports(source, options)]


def contents(folder):
    """Every file's bytes by its relative path, the records included."""
    if isinstance(folder, Path):
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    keys = (entry["path"] for entry in folder.objects().list().collect())
    return {key: bytes(folder.objects().get(key).bytes()) for key in keys}


def put(folder, name, content=b"mine"):
    if isinstance(folder, Path):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    else:
        folder.objects().put(name, content)
    return folder / name


def delete(folder, name):
    if isinstance(folder, Path):
        (folder / name).unlink()
    else:
        folder.objects().delete(name)
