"""Write `clean/` and `noisy/`: some spoken prompts, as they are and with hiss at 10 dB SNR.

python make_corpus.py [FOLDER OF SPEECH]
"""

import sys
from pathlib import Path

from earbench.audio import read_audio
from earbench.conditions import parse_conditions, write_audio

speech = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/asterisk/sounds/en")
recordings = sorted(speech.glob("vm-to*.wav")) or sorted(speech.glob("*.wav"))
if not recordings:
    sys.exit(f"{speech} holds no WAV files. On Debian, install asterisk-core-sounds-en-wav.")
[hiss] = parse_conditions("noise:snr_db=10")
for seed, path in enumerate(recordings[:12]):
    clean = read_audio(path)
    write_audio(clean, Path("clean", path.name))
    write_audio(hiss.apply(clean, seed=seed).audio, Path("noisy", path.name))
