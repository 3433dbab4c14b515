"""Text that tokenizers get wrong. The samples are model-written."""

import random

SAMPLES = [
    "The quick brown fox, it's said, can't jump; THEY'LL see I'M right, it'\u017f odd.",
    "def area(r):\n\treturn 3.14159 * r ** 2  # 1234567 m\u00b2\r\n\r\n    pass  \n",
    "a  1  22   333 \u0663\u0664\u0665 \u00bd \u2167 \U0001d7d8 http://host/a//b\n/c",
    "caf\u00e9 cafe\u0301 \u212b A\u030a \u1e9b\u0323 q\u0307\u0323 \ufb01n \uff21\uff22 \ufdfa",
    "日本語のテキスト、中文。한국어 \u1112\u1161\u11ab \uac00\u11a7 ภาษาไทย हिन्दी",
    "\u0645\u0631\u062d\u0628\u0627 \u202e\u05e9\u05dc\u05d5\u05dd\u202c \u01c5ungla camelCaseHTTPServer",
    "\U0001f469\u200d\U0001f469\u200d\U0001f467 \U0001f1ef\U0001f1f5 \u2764\ufe0f \U0001f44d\U0001f3fd",
    "a\u00a0b\u180e c \u180ed\u2028e\u0085f\u3000\u3000g\u200bh\ufeff\x1c\x1f\x0b\x0c i",
    "\x00\x01\x04\x7f \ufffd \ue000 \U0010ffff \u2581 \u2581\u2581x \u0120 <0x41>",
    "\U00010d40 \U00011de0 \U000323b0 \U00011935\U00011930 a\u1df6\u0323 \u32ff",
]

# What comes first decides whether a space is put before it.
OPENINGS = ["", "word", " word", "  ", "\n1", "\u2581word"]

BLOCKS = [(0, 0x7F), (0x80, 0x24F), (0x300, 0x36F), (0x370, 0x1FFF), (0x1100, 0x11FF), (0x2000, 0x33FF)]
BLOCKS += [(0xAC00, 0xD7FF), (0xF900, 0xFFFF), (0x10000, 0x1FFFF), (0x20000, 0x10FFFF)]


def fuzz(seed, count, spellings=()):
    """Random scraps of the samples, white space, characters from all over Unicode, and whole or cut `spellings`."""
    chance = random.Random(seed)

    def scrap(text):
        start = chance.randrange(len(text))
        return text[start : start + chance.randint(1, 12)]

    makers = [
        lambda: scrap(chance.choice(SAMPLES)),
        lambda: scrap(SAMPLES[0]),
        lambda: chance.choice("    \n\t\r\u00a0") * chance.choice([1, 1, 1, 2, 3, 20]),
        lambda: "".join(chr(chance.randint(*block)) for block in [chance.choice(BLOCKS)] * chance.randint(1, 3)),
    ]
    if spellings:
        makers.append(lambda: chance.choice([str, str, scrap])(chance.choice(spellings)))
    return "".join(chance.choice(makers)() for _ in range(count))


def every_character(around):
    """Each character of the planes that have more than ideographs, in the context `around`."""
    codes = [*range(0x3400), *range(0xA000, 0xAC80), *range(0xF900, 0x20000), *range(0x2F800, 0x2FA20)]
    return "".join(around.format(chr(code)) for code in codes)
