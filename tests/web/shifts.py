"""Writes a profile of one second whose threads do known things at known times.

With "cpu", it has no waits. With "later", it begins a minute later.
"""

import sys

from support.profile_file import Binary, Recording, WallRecording, function

MS = 1_000_000
APP = Binary("/nowhere/app")
MAIN, PARSE, SORT, NAP, CHAT, PARK = (function(APP, name) for name in ("main", "parse", "sort", "nap", "chat", "park"))
BOSS, CHATTY = (10, 10, "app", "boss"), (10, 11, "app", "<img src=x>")

has_waits = sys.argv[1:] != ["cpu"]
recording = (WallRecording if has_waits else Recording)(duration_ns=1000 * MS)
if sys.argv[1:] == ["later"]:
    recording.start_unix_ns += 60_000 * MS
flags = {"flags": 4} if has_waits else {}
for ms in [*range(400), *range(700, 1001)]:
    recording.add(MAIN, PARSE if ms < 400 else SORT, weight=MS, time_us=1000 * ms, thread=BOSS, **flags)
if has_waits:
    recording.wait(MAIN, NAP, cause="disk", length=300 * MS, time_us=400_000, thread=BOSS)
    for ms in range(0, 1000, 2):
        recording.run(CHAT, time_us=1000 * ms, thread=CHATTY)
        recording.wait(CHAT, cause="lock", length=MS // 10, weight=MS, time_us=1000 * ms + 1000, thread=CHATTY)
    for number in range(2000):
        recording.wait(PARK, cause="condition", length=1000 * MS, thread=(10, 100 + number, "app", f"spare-{number}"))
sys.stdout.buffer.write(bytes(recording))
