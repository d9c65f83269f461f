// Assembly text built at compile time, for instructions that take a vector of registers or many qualifiers.
#pragma once
#include "common.cuh"

template <int...>
struct Sequence;

// `type` is Sequence<0, 1, ..., count - 1>.
template <int count, int... i>
struct Count : Count<count - 1, count - 1, i...> {};
template <int... i>
struct Count<0, i...> {
  using type = Sequence<i...>;
};

struct Text {
  char chars[96] = {};
  int size = 0;

  template <typename... Parts>
  __device__ constexpr Text(const Parts&... parts) { (append(parts), ...); }

  __device__ constexpr void append(const char* text) {
    while (*text) chars[size++] = *text++;
  }
  __device__ constexpr void append(const Text& text) { append(text.chars); }
  __device__ constexpr void append(int number) {
    if (number < 0) return append("-"), append(-number);
    if (number >= 10) append(number / 10);
    chars[size++] = '0' + number % 10;
  }
};

// The "C" constraint takes only an array variable: `"C"(spelled<text>)`.
template <Text text, typename Indices = typename Count<text.size>::type>
constexpr char spelled[] = "";
template <Text text, int... i>
constexpr char spelled<text, Sequence<i...>>[] = {text.chars[i]..., 0};

// An asm statement names its operands one by one, so there is a list for each length of vector.
#define VECTOR_1 "%0"
#define OPERANDS_1(operand, i) operand(i)
#define VECTOR_2 VECTOR_1 ",%1"
#define OPERANDS_2(operand, i) OPERANDS_1(operand, i), OPERANDS_1(operand, i + 1)
#define VECTOR_4 VECTOR_2 ",%2,%3"
#define OPERANDS_4(operand, i) OPERANDS_2(operand, i), OPERANDS_2(operand, i + 2)
#define VECTOR_8 VECTOR_4 ",%4,%5,%6,%7"
#define OPERANDS_8(operand, i) OPERANDS_4(operand, i), OPERANDS_4(operand, i + 4)
#define VECTOR_16 VECTOR_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define OPERANDS_16(operand, i) OPERANDS_8(operand, i), OPERANDS_8(operand, i + 8)
#define VECTOR_32 VECTOR_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define OPERANDS_32(operand, i) OPERANDS_16(operand, i), OPERANDS_16(operand, i + 16)
#define VECTOR_64 VECTOR_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47" \
    ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define OPERANDS_64(operand, i) OPERANDS_32(operand, i), OPERANDS_32(operand, i + 32)
#define VECTOR_128 VECTOR_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
    ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95" \
    ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
    ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define OPERANDS_128(operand, i) OPERANDS_64(operand, i), OPERANDS_64(operand, i + 64)

// Expands STATEMENT(length, ...) for the constant `length`. The rest name the eight operands after the vector.
#define WITH_VECTOR(length, STATEMENT) \
  if constexpr (length == 1) STATEMENT(1, "%1", "%2", "%3", "%4", "%5", "%6", "%7", "%8"); \
  else if constexpr (length == 2) STATEMENT(2, "%2", "%3", "%4", "%5", "%6", "%7", "%8", "%9"); \
  else if constexpr (length == 4) STATEMENT(4, "%4", "%5", "%6", "%7", "%8", "%9", "%10", "%11"); \
  else if constexpr (length == 8) STATEMENT(8, "%8", "%9", "%10", "%11", "%12", "%13", "%14", "%15"); \
  else if constexpr (length == 16) STATEMENT(16, "%16", "%17", "%18", "%19", "%20", "%21", "%22", "%23"); \
  else if constexpr (length == 32) STATEMENT(32, "%32", "%33", "%34", "%35", "%36", "%37", "%38", "%39"); \
  else if constexpr (length == 64) STATEMENT(64, "%64", "%65", "%66", "%67", "%68", "%69", "%70", "%71"); \
  else if constexpr (length == 128) STATEMENT(128, "%128", "%129", "%130", "%131", "%132", "%133", "%134", "%135"); \
  else static_assert(length < 0, "a vector holds a power of two of registers, up to 128")
