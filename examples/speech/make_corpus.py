"""Write `prompts/`: some of Asterisk's spoken prompts, with their words in Kaldi's form.

python make_corpus.py [HOW MANY]
"""

import gzip
import random
import shutil
import sys
from pathlib import Path

SOUNDS = Path("/usr/share/asterisk/sounds/en")
SCRIPT = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")

if not SCRIPT.exists():
    sys.exit("On Debian, install asterisk-core-sounds-en and asterisk-core-sounds-en-wav.")
lines = gzip.decompress(SCRIPT.read_bytes()).decode().splitlines()
prompts = dict(line.split(": ", 1) for line in lines if ": " in line and not line.startswith(";"))
# Sentences of a few seconds, without remarks in brackets.
names = [
    name
    for name, text in prompts.items()
    if 6 <= len(text.split()) <= 14
    and not set("[(<") & set(text)
    and (SOUNDS / f"{name}.wav").exists()
    and "/" not in name
]
chosen = sorted(random.Random(0).sample(names, int(sys.argv[1]) if len(sys.argv) > 1 else 10))
Path("prompts").mkdir(exist_ok=True)
for name in chosen:
    shutil.copy(SOUNDS / f"{name}.wav", "prompts")
Path("prompts/text").write_text("".join(f"{name} {prompts[name]}\n" for name in chosen))
