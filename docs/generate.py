"""Rewrite what is derived from the code: openapi.json and the table of settings."""

import json
from pathlib import Path

from earmark.server.http.app import create_app
from earmark.server.pools import request_pool
from earmark.settings import PREFIX, Settings

DOCS = Path(__file__).parent
OPENING, CLOSING = "<!-- settings -->", "<!-- /settings -->"


def settings_table() -> str:
    lines = ["| Variable | Default | Meaning |", "| --- | --- | --- |"]
    for name, field in Settings.model_fields.items():
        default = field.default if isinstance(field.default, int | float | str) else ""
        shown = f"{default:.0f}" if isinstance(default, float) else default
        lines.append(f"| `{PREFIX}{name.upper()}` | {shown} | {field.description} |")
    return "\n".join(lines)


def main() -> None:
    settings = Settings()
    document = create_app(settings, request_pool(settings)).openapi()
    (DOCS.parent / "openapi.json").write_text(json.dumps(document, indent=2) + "\n")
    page = DOCS / "deployment.md"
    before, _, rest = page.read_text(encoding="utf-8").partition(OPENING)
    after = rest.partition(CLOSING)[2]
    page.write_text(f"{before}{OPENING}\n{settings_table()}\n{CLOSING}{after}", encoding="utf-8")


if __name__ == "__main__":
    main()
