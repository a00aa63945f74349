"""Saved models: an estimator's record of plain values, in a versioned JSON envelope."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mixtura.files import limits

FORMAT = "mixtura-model"
VERSION = 2


@dataclass(frozen=True)
class SavedModel:
    kind: str
    model: dict[str, object]
    columns: list[str] | None = None
    roles: dict[str, str] = field(default_factory=dict)  # such as {"scale": "se"}


def write_model(saved: SavedModel, path: Path) -> None:
    content = {"format": FORMAT, "version": VERSION, **asdict(saved)}
    text = json.dumps({**content, "checksum": _checksum(content)}, indent=1, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def read_model(path: Path) -> SavedModel:
    content = _read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a mixtura model; name a file written by --save or save().")
    version = content.get("version")
    if type(version) is not int or version < 1:
        raise damaged(path, "it has no valid version")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer mixtura than this one, which "
            f"reads up to version {VERSION}; upgrade mixtura."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise damaged(path, "its content does not match its checksum")

    match content:
        case {
            "kind": str(kind),
            "model": dict(model),
            "columns": None | list() as columns,
            "roles": dict(roles),
        } if all(isinstance(name, str) for name in [*(columns or []), *roles.values()]):
            return SavedModel(kind, model, columns, roles)
    raise damaged(path, "its kind, columns, roles or model is missing or of the wrong type")


def damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged ({cause}); restore it from a copy, or fit it again.")


def _read_json(path: Path) -> object:
    try:
        if path.stat().st_size > limits.MODEL_BYTES:
            raise ValueError(
                f"{path} is larger than a model can be ({limits.MODEL_BYTES:,} bytes); "
                "name a file written by --save or save()."
            )
        return json.loads(path.read_bytes())
    except OSError as error:
        raise ValueError(
            f"Cannot read the model {path} ({error.strerror}); check its name and folder."
        ) from None
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise ValueError(
            f"{path} is damaged or is not a mixtura model (it is not valid JSON); "
            "name a complete file written by --save or save()."
        ) from None


def _checksum(content: dict[str, object]) -> str:
    """A digest of the values alone, which survives changes of spacing, key order and 1.0 to 1."""
    values = json.loads(json.dumps(content), parse_int=float)
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
