/* The predefined reductions that the engine lacks: the logical ones, those of pairs, and those of floats wider than Go's.
 * As in the engine, a NaN wins a comparison, and -0 is less than +0. */
#include "front.h"
#include "op.h"

#include <math.h>

#ifdef __SIZEOF_FLOAT128__
typedef __float128 quad;
#else
typedef long double quad;
#endif

/* Defines a kernel, from its result for the lower ranks' element a and the higher ranks' b. */
#define KERNEL(name, type, result) \
	static void name(char *out, const char *low, const char *high, int64_t bytes) \
	{ \
		for (int64_t at = 0; at < bytes; at += sizeof(type)) { \
			type a, b; \
			memcpy(&a, low + at, sizeof a); \
			memcpy(&b, high + at, sizeof b); \
			a = (result); \
			memcpy(out + at, &a, sizeof a); \
		} \
	}

#define DEFINE_LOGICAL(type) \
	KERNEL(type##_and, type, a && b) \
	KERNEL(type##_or, type, a || b) \
	KERNEL(type##_xor, type, !a != !b)
#define LOGICAL(type) {[CORE_LAND] = type##_and, [CORE_LOR] = type##_or, [CORE_LXOR] = type##_xor}

DEFINE_LOGICAL(uint8_t)
DEFINE_LOGICAL(uint16_t)
DEFINE_LOGICAL(uint32_t)
DEFINE_LOGICAL(uint64_t)

#define IS_NAN(x) isnan((double)(x))
#define IS_NEGATIVE(x) signbit((double)(x))

#define DEFINE_FLOAT(name, type) \
	KERNEL(name##_sum, type, a + b) \
	KERNEL(name##_prod, type, a * b) \
	KERNEL(name##_min, type, a < b || IS_NAN(a) || (a == b && IS_NEGATIVE(a)) ? a : b) \
	KERNEL(name##_max, type, a > b || IS_NAN(a) || (a == b && IS_NEGATIVE(b)) ? a : b) \
	typedef struct { \
		type re, im; \
	} name##_complex; \
	KERNEL(name##_complex_prod, name##_complex, ((name##_complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}))
#define FLOAT(name) {[CORE_SUM] = name##_sum, [CORE_PROD] = name##_prod, [CORE_MIN] = name##_min, [CORE_MAX] = name##_max}
#define COMPLEX(name) {[CORE_SUM] = name##_sum, [CORE_PROD] = name##_complex_prod}

DEFINE_FLOAT(long_double, long double)
DEFINE_FLOAT(quad, quad)

/* Of equal values, the lower index wins. */
#define BEATS(a, comparison, b) (a.value comparison b.value || (IS_NAN(a.value) && !IS_NAN(b.value)))
#define WINNER(comparison) BEATS(a, comparison, b) || (!BEATS(b, comparison, a) && a.index <= b.index) ? a : b

#define DEFINE_PAIR(name, value_type, index_type) \
	typedef struct __attribute__((packed)) { \
		value_type value; \
		index_type index; \
	} name; \
	KERNEL(name##_minloc, name, WINNER(<)) \
	KERNEL(name##_maxloc, name, WINNER(>))
#define PAIR(name) {[CORE_MINLOC] = name##_minloc, [CORE_MAXLOC] = name##_maxloc}

DEFINE_PAIR(short_int, short, int)
DEFINE_PAIR(int_int, int, int)
DEFINE_PAIR(long_int, long, int)
DEFINE_PAIR(float_int, float, int)
DEFINE_PAIR(double_int, double, int)
DEFINE_PAIR(long_double_int, long double, int)
DEFINE_PAIR(float_float, float, float)
DEFINE_PAIR(double_double, double, double)

core_kernel *const kernels[CORE_NUMBERS][CORE_OPERATIONS] = {
	[CORE_INT8] = LOGICAL(uint8_t),
	[CORE_INT16] = LOGICAL(uint16_t),
	[CORE_INT32] = LOGICAL(uint32_t),
	[CORE_INT64] = LOGICAL(uint64_t),
	[CORE_UINT8] = LOGICAL(uint8_t),
	[CORE_UINT16] = LOGICAL(uint16_t),
	[CORE_UINT32] = LOGICAL(uint32_t),
	[CORE_UINT64] = LOGICAL(uint64_t),
	[CORE_LONG_DOUBLE] = FLOAT(long_double),
	[CORE_LONG_DOUBLE_COMPLEX] = COMPLEX(long_double),
	[CORE_QUAD] = FLOAT(quad),
	[CORE_QUAD_COMPLEX] = COMPLEX(quad),
	[CORE_SHORT_INT] = PAIR(short_int),
	[CORE_INT_INT] = PAIR(int_int),
	[CORE_LONG_INT] = PAIR(long_int),
	[CORE_FLOAT_INT] = PAIR(float_int),
	[CORE_DOUBLE_INT] = PAIR(double_int),
	[CORE_LONG_DOUBLE_INT] = PAIR(long_double_int),
	[CORE_FLOAT_FLOAT] = PAIR(float_float),
	[CORE_DOUBLE_DOUBLE] = PAIR(double_double),
};
