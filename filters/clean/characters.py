"""Sets of characters, written so that they serve both inside a pattern's brackets and as cues.

They are plain ranges because a class such as \\p{L} takes milliseconds to compile, at every call.
"""

HANZI = "\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
LATIN = "A-Za-z"
KANA = "ぁ-ゖァ-ヺｦ-ﾝ"
# Accented Latin, Greek, Cyrillic, Hebrew, Arabic, the Indic scripts, Thai, Zhuyin and Hangul.
OTHER_LETTERS = "À-ÖØ-öø-ɏΑ-ωЀ-ӿא-ۿऀ-ໟㄅ-ㄯ가-힣"
WIDE_ALNUM = "０-９Ａ-Ｚａ-ｚ"
NUMERALS = "〇零一二三四五六七八九幺壹贰叁肆伍陆柒捌玖"
# Whitespace other than the plain space, and the blank characters that people use in its stead.
ODD_SPACES = "\t-\r\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u2800\u3000\u3164\uffa0"
# Controls, format characters, variation selectors, private use, and the stand-in for a picture.
INVISIBLE = (
    "\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ue000-\uf8ff\ufdd0-\ufdef\ufe00-\ufe0f\ufeff\ufff9-\ufffc\ufffe\uffff\U000e0000-\U000e01ef"
)
PICTURES = "\U0001f000-\U0001faff"
STOPS = "。！？!?"
# Chinese punctuation carries its own white space.
OPENERS = "“‘「『《〈（【〔"
CLOSERS = "”’」』》〉）】〕"
WIDE_MARKS = "，。！？；：、…—～"

# Radicals and compatibility forms look like hanzi, and PDFs and e-books use them in their place.
LOOKALIKES = "\u2e80-\u2fd5\uf900-\ufad9"
# NFKC knows the Kangxi radicals, but not these from the supplement.
RADICALS = str.maketrans(
    "⺎⺝⺠⺩⻁⻄⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲",
    "兀月民王虎西见角贝车長长门青韦页风飞食马骨鬼鱼鸟卤麦黄黾齐齐齿齿龙龙龜龟",
)
