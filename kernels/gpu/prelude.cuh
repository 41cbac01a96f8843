/* What comes before a transform on the GPU. The transform goes into namespace structpipe_c, where
 * its names hide CUDA's and the library has C's signatures. */

/* The two functions of libc/functions.h that CUDA lacks. */
inline void *memmove(void *to, const void *from, unsigned long size)
{
	bool forward = to < from;
	for (unsigned long i = 0; i < size; i++) {
		unsigned long at = forward ? i : size - 1 - i;
		static_cast<char *>(to)[at] = static_cast<const char *>(from)[at];
	}
	return to;
}

inline int memcmp(const void *left, const void *right, unsigned long size)
{
	for (unsigned long i = 0; i < size; i++)
		if (int difference = static_cast<const unsigned char *>(left)[i] -
				     static_cast<const unsigned char *>(right)[i])
			return difference;
	return 0;
}

namespace structpipe_c
{
/* Without overloads, sqrt(a_float) is computed in double precision, as in C. */
#define STRUCTPIPE_FUNCTION(result, name, parameters, arguments)                                   \
	__forceinline__ result name parameters                                                     \
	{                                                                                          \
		return ::name arguments;                                                           \
	}
#include "functions.h"
#undef STRUCTPIPE_FUNCTION

template <unsigned long size, bool is_signed>
struct structpipe_integer;
/* clang-format off */
template <> struct structpipe_integer<1, true> { using type = signed char; };
template <> struct structpipe_integer<1, false> { using type = unsigned char; };
template <> struct structpipe_integer<2, true> { using type = short; };
template <> struct structpipe_integer<2, false> { using type = unsigned short; };
template <> struct structpipe_integer<4, true> { using type = int; };
template <> struct structpipe_integer<4, false> { using type = unsigned; };
template <> struct structpipe_integer<8, true> { using type = long; };
template <> struct structpipe_integer<8, false> { using type = unsigned long; };
/* clang-format on */

/* A C enum is an integer: it takes any value without a cast. */
template <class Enum, bool has_negative>
using structpipe_enum = typename structpipe_integer<sizeof(Enum), has_negative>::type;

template <bool condition, class Yes, class No>
struct structpipe_choice {
	using type = Yes;
};

template <class Yes, class No>
struct structpipe_choice<false, Yes, No> {
	using type = No;
};

template <bool condition, class Yes, class No>
using structpipe_if = typename structpipe_choice<condition, Yes, No>::type;

constexpr bool structpipe_fits_int(__int128 value)
{
	return value == int(value);
}

/* The type of an enumerator while its enum is being defined, and afterwards. */
template <auto value>
constexpr structpipe_if<structpipe_fits_int(value), int, decltype(+value)> structpipe_enumerator()
{
	return value;
}

#define STRUCTPIPE_ENUMERATOR(scope, integer, name)                                                \
	static constexpr structpipe_if<structpipe_fits_int(scope::name) && !scope##_is_wide, int,  \
				       integer>                                                    \
		name = scope::name

constexpr auto structpipe_promoted(auto value)
{
	if constexpr (requires { ~value; })
		return +value;
	else
		return value;
}

constexpr auto structpipe_decayed(auto value)
{
	return value;
}

constexpr unsigned long structpipe_lesser(unsigned long a, unsigned long b)
{
	return a < b ? a : b;
}

constexpr unsigned long structpipe_greater(unsigned long most, auto... others)
{
	((most = others > most ? others : most), ...);
	return most;
}

/* The operand of _Alignas, which is a type or a number. */
template <class Type>
constexpr unsigned long structpipe_alignment()
{
	return alignof(Type);
}

template <unsigned long number>
constexpr unsigned long structpipe_alignment()
{
	return number;
}

/* The file's own name, where a member's would hide it. */
#define STRUCTPIPE_OUTER(name) ::structpipe_c::name

#include "bit_fields.cuh"

template <class Type>
constexpr bool structpipe_is_array = false;
template <class Type>
constexpr bool structpipe_is_array<Type[]> = true;
template <class Type, unsigned long length>
constexpr bool structpipe_is_array<Type[length]> = true;

/* In C a literal lasts to the end of its block; here a pointer to it would dangle unnoticed. */
template <class Type>
struct structpipe_literal {
	static_assert(!structpipe_is_array<Type>, "write a named array, not a compound literal");
	using type = Type;
};

/* A compound literal's type as one name, which a braced list may follow. */
template <class Type>
using structpipe_type = typename structpipe_literal<Type>::type;

/* translate.c turns each __builtin_NAME that appears here into structpipe_builtin_NAME. */
/* clang-format off */
__forceinline__ void structpipe_builtin_trap() { __trap(); }
__forceinline__ int structpipe_builtin_isnan(auto x) { return ::isnan(x); }
__forceinline__ int structpipe_builtin_isinf(auto x) { return ::isinf(x); }
__forceinline__ int structpipe_builtin_isfinite(auto x) { return ::isfinite(x); }
__forceinline__ int structpipe_builtin_signbit(auto x) { return ::signbit(x); }
__forceinline__ int structpipe_builtin_popcount(unsigned x) { return __popc(x); }
__forceinline__ int structpipe_builtin_popcountll(unsigned long long x) { return __popcll(x); }
__forceinline__ int structpipe_builtin_clz(unsigned x) { return __clz(x); }
__forceinline__ int structpipe_builtin_clzll(unsigned long long x) { return __clzll(x); }
__forceinline__ int structpipe_builtin_ctz(unsigned x) { return __ffs(x) - 1; }
__forceinline__ int structpipe_builtin_ctzll(unsigned long long x) { return __ffsll(x) - 1; }
/* clang-format on */

__forceinline__ int structpipe_builtin_isnormal(auto x)
{
	return ::isfinite(x) && ::fabs(x) >= (sizeof(x) == 4 ? 0x1p-126 : 0x1p-1022);
}

constexpr unsigned short structpipe_builtin_bswap16(unsigned short x)
{
	return x << 8 | x >> 8;
}

__forceinline__ unsigned structpipe_builtin_bswap32(unsigned x)
{
	return __byte_perm(x, 0, 0x0123);
}

__forceinline__ unsigned long structpipe_builtin_bswap64(unsigned long x)
{
	unsigned long high = structpipe_builtin_bswap32(x);
	return high << 32 | structpipe_builtin_bswap32(x >> 32);
}

/* Macros, because these must also work in a constant table. */
#define structpipe_builtin_huge_val() __builtin_bit_cast(double, 0x7ff0000000000000)
#define structpipe_builtin_huge_valf() __builtin_bit_cast(float, 0x7f800000)
#define structpipe_builtin_nanf(tag) __builtin_bit_cast(float, 0x7fc00000)
#define structpipe_builtin_offsetof(type, member) ((unsigned long)__INTADDR__(&((type *)0)->member))
} // namespace structpipe_c
