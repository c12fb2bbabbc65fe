"""Where an installation keeps its data, and where the package keeps what it ships."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
DEFAULT_PORT = 8000
TOKEN_VARIABLE = "EVALSITE_TOKEN"


def data_folder() -> Path:
    folder = Path(os.environ.get("EVALSITE_HOME") or "~/.evalsite").expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def shipped_folder(name: str) -> Path:
    """A wheel carries these inside the package; a checkout has them beside it."""
    inside = PACKAGE / name
    return inside if inside.is_dir() else PACKAGE.parent / name


def secret_key(home: Path) -> str:
    if given := os.environ.get("EVALSITE_SECRET_KEY"):
        return given
    path = home / "secret-key"
    if not path.exists():
        # Linking a finished file lets two first starts agree on one key, private to its owner.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text()


def team_url() -> str | None:
    """With a token for it, EVALSITE_URL names the team's server and not this installation."""
    return os.environ.get("EVALSITE_URL") if os.environ.get(TOKEN_VARIABLE) else None


def site_url() -> str:
    """Where people open this installation: as configured, else where it last served."""
    if (given := os.environ.get("EVALSITE_URL")) and not team_url():
        return given.rstrip("/")
    path = data_folder() / "address"
    return path.read_text() if path.exists() else f"http://127.0.0.1:{DEFAULT_PORT}"


def record_address(url: str) -> None:
    (data_folder() / "address").write_text(url)
