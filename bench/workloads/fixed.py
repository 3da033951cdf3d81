"""fixed.py DIGESTS: a fixed amount of mixed work, so that its time follows the machine's speed."""

import hashlib
import json
import re
import sys
import zlib

records = [{"id": n, "name": f"x{n}", "values": [n * 1.5] * 5} for n in range(3000)]
for _ in range(25):
    text = json.dumps(records)
    json.loads(text)
    re.findall(r"x\d+", text)
    zlib.compress(text.encode())
    for _ in range(int(sys.argv[1])):
        hashlib.md5(text.encode()).digest()
