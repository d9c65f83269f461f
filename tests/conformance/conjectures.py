"""Every conjecture that a case rests on. `tools/grades/opposites.py` gives the model the opposite of each."""

from blackwell_cts.marks import conjecture

INTERLEAVE = conjecture("the layout of an interleaved box was learnt from Hopper")
IM2COL_RESTART = conjecture("Hopper restarts a strided walk at the lower corner, wherever it began")
IM2COL_BEFORE_FIRST_IMAGE = conjecture("Hopper walks on from image -1 into image 0")
WIDE_WRAP = conjecture("only a figure shows where im2col::w goes after the upper corner")
WIDE_LEFT_START = conjecture("only a figure shows what a start left of the bounding box loads")
WIDE_HALO = conjecture("only figures show which pixels make a halo, and where they land")
FLIPPED_LINES = conjecture("only a figure shows that the odd lines are the flipped ones")
PADDED_FILL = conjecture("no document gives the fill or the byte count of padded elements outside the tensor")
ROWS_OF_96B = conjecture("only a figure shows that the 96B swizzle's rows are 96 bytes apart")
NARROW_ROWS_OF_96B = conjecture("no document says whether the 96B swizzle pads a narrower row")
SWIZZLED_48B_STORE = conjecture("no document says whether the 64 bytes of a swizzled 6-bit row take a whole span")
DRIVER_REFUSES = conjecture("the manual forbids this map, but drivers are known to encode some that it forbids")

SHIFT_OF_UPPER_LANES = conjecture("a B200 shifts all 128 lanes given lane 0 or 32; nobody has tried 64 or 96")
COPY_TO_LAST_LANES = conjecture("no document says what a 4x256b copy does with a lane other than 0")

LAYOUT_C = conjecture("only a figure gives layout C")
METADATA_OF_LAYOUT_F = conjecture("only figures give the metadata for M=64")
METADATA_OF_WS = conjecture("no document gives the metadata for .ws with M below 128")
SCALES_OF_LAYOUT_B = conjecture("no document says which lanes hold the scales of a pair with M=128")
NARROW_A_IN_TMEM = conjecture("only figures show where in its byte a 4- or 6-bit element of A lies")
LANE_MASK_OF_PAIR = conjecture("no document says which CTA of a pair each word of a lane mask is for")
ASHIFT = conjecture("no document says that .ashift moves each 32 lanes apart, or when")
MASK_SPANS = conjecture("the ISA's table and its examples disagree on which span is zeroed")
MASK_START = conjecture("a start count is reported to stop at the end of the first span, which the ISA does not say")
SHIFT_AT_M_32 = conjecture("the ISA allows a column shift with M=32, and one is reported to trap")
