"""An installed wheel must serve the sign-in page, and every static file of the checkout."""

import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from capacity_platform.installation import Installation

STATIC = Path(__file__).resolve().parent.parent / "static"

with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as site:
    fetch = build_opener(ProxyHandler({})).open
    assert b'name="password"' in fetch(f"{site.url}/admin/").read()
    files = [path for path in STATIC.rglob("[!.]*") if path.is_file()]
    assert files
    for path in files:
        assert fetch(f"{site.url}/static/{path.relative_to(STATIC)}").read() == path.read_bytes(), path
    print(f"The installed wheel serves its sign-in page and {len(files)} static files.")
