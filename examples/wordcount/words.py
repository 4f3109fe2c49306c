"""`count FILE...` counts words; `add FILE...` adds such counts up."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

mode, *files = sys.argv[1:]
total = Counter()
for file in files:
    text = Path(file).read_text(encoding="latin-1")
    total.update(re.findall(r"[A-Za-z]+", text) if mode == "count" else json.loads(text))
json.dump(dict(total.most_common()), sys.stdout, indent=0)
