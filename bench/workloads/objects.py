"""objects.py ROUNDS: parses, prints and splits source text that often, and prints the time taken."""

import ast
import json
import re
import sys
import time
from pathlib import Path

source = Path(ast.__file__).read_text()
start = time.monotonic()
for _ in range(int(sys.argv[1])):
    words = re.findall(r"\w+", ast.unparse(ast.parse(source)))
    json.loads(json.dumps(sorted(words, key=lambda word: (len(word), word))))
print(f"seconds: {time.monotonic() - start}")
