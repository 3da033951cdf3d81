"""mixed.py SECONDS: the interpreter loop, and C extensions that call back into it."""

import ast
import json
import re
import sys
import time
import zlib
from pathlib import Path

source = Path(ast.__file__).read_text()
while time.process_time() < float(sys.argv[1]):
    text = ast.unparse(ast.parse(source))
    words = sorted(re.findall(r"\w+", text), key=lambda word: (len(word), word))
    json.loads(zlib.decompress(zlib.compress(json.dumps(words).encode())))
