import io
import json
import os
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

name, folder = sys.argv[1], Path(sys.argv[2])
if files := [path for path in folder.rglob("*") if path.is_file()]:
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        for path in files:
            archive.write(path, path.relative_to(folder))
    query = urlencode({"run_id": os.environ["GITHUB_RUN_ID"], "name": name})
    url = f"{os.environ['GITHUB_API_URL']}/_control/upload?{query}"
    with build_opener(ProxyHandler({})).open(url, body.getvalue()) as reply:
        print(f"artifact-url={json.load(reply)['url']}")
