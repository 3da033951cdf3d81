"""stages.py SECONDS: four stages in turn. Writes the CPU time of each to own.folded."""

import ast
import collections
import json
import re
import sys
import time
import zlib
from pathlib import Path

SOURCE = Path(json.decoder.__file__).read_text()
WORDS = re.findall(r"\w+", SOURCE) * 5


def stage_parse() -> None:
    ast.unparse(ast.parse(SOURCE))


def stage_encode() -> None:
    json.loads(zlib.decompress(zlib.compress(json.dumps(WORDS, indent=1).encode())))


def stage_sort() -> None:
    sorted(WORDS, key=lambda word: (len(word), word))


def stage_count() -> None:
    collections.Counter(re.sub("[aeiou]", lambda match: match[0].upper(), word) for word in WORDS)


costs = collections.Counter()
while time.thread_time() < float(sys.argv[1]):
    for stage in (stage_parse, stage_encode, stage_sort, stage_count):
        start = time.thread_time_ns()
        stage()
        costs[stage.__name__] += time.thread_time_ns() - start
Path("own.folded").write_text("".join(f"{name} {cost}\n" for name, cost in costs.items()))
