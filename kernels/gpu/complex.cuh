/* C's complex types, which device code lacks, for daemon/compile/gpu/rewrite_complex.c. Each
 * operator rounds as the CPU's does: see cpu/prelude.h. It stands in namespace structpipe_c. */

template <class Type>
concept structpipe_real = !__is_class(Type) && requires(Type value)
{
	static_cast<double>(value);
};

template <class A, class B>
constexpr bool structpipe_is_same = false;
template <class Type>
constexpr bool structpipe_is_same<Type, Type> = true;

/* Trivial, so that it can be in a union, in shared memory or a record. */
template <class Real>
struct structpipe_complex {
	Real re, im;

	struct parts {
	};

	structpipe_complex() = default;

	/* The first argument keeps {1, 2} from compiling, on which compilers differ. */
	constexpr structpipe_complex(parts, Real x, Real y) : re(x), im(y)
	{
	}

	constexpr structpipe_complex(structpipe_real auto x) : re(Real(x)), im(0)
	{
	}

	template <class Other>
	constexpr structpipe_complex(structpipe_complex<Other> z) : re(Real(z.re)), im(Real(z.im))
	{
	}

	template <structpipe_real Type>
	constexpr operator Type() const
	{
		if constexpr (structpipe_is_same<Type, bool>)
			return re != 0 || im != 0;
		else
			return Type(re);
	}
};

using structpipe_complex_float = structpipe_complex<float>;
using structpipe_complex_double = structpipe_complex<double>;

template <class Type>
constexpr bool structpipe_is_complex = false;
template <class Real>
constexpr bool structpipe_is_complex<structpipe_complex<Real>> = true;

/* translate.c turns each __builtin_NAME into structpipe_builtin_NAME. */
template <class Real>
constexpr structpipe_complex<Real> structpipe_builtin_complex(Real x, Real y)
{
	return {{}, x, y};
}

/* clang-format off */
constexpr float structpipe_builtin_crealf(structpipe_complex_float z) { return z.re; }
constexpr float structpipe_builtin_cimagf(structpipe_complex_float z) { return z.im; }
constexpr double structpipe_builtin_creal(structpipe_complex_double z) { return z.re; }
constexpr double structpipe_builtin_cimag(structpipe_complex_double z) { return z.im; }
/* clang-format on */

/* The usual arithmetic conversions, for two numbers of which one is complex. */
template <class A, class B>
concept structpipe_complex_pair = (structpipe_is_complex<A> && structpipe_is_complex<B>) ||
				  (structpipe_is_complex<A> && structpipe_real<B>) ||
				  (structpipe_real<A> && structpipe_is_complex<B>);

template <class Type>
constexpr bool structpipe_is_double =
	structpipe_is_same<Type, double> || structpipe_is_same<Type, structpipe_complex_double>;

template <class A, class B>
using structpipe_precision =
	structpipe_if<structpipe_is_double<A> || structpipe_is_double<B>, double, float>;

/* A real operand stays real, which shows in the sign of a zero and beside an infinity. */
template <class Real, class Type>
using structpipe_converted =
	structpipe_if<structpipe_is_complex<Type> ||
			      (STRUCTPIPE_INTEGERS_BECOME_COMPLEX && structpipe_is_integer<Type>),
		      structpipe_complex<Real>, Real>;

template <class Real>
struct structpipe_arithmetic {
	using Complex = structpipe_complex<Real>;

	/* clang-format off */
	static constexpr Complex add(Complex a, Complex b) { return {{}, a.re + b.re, a.im + b.im}; }
	static constexpr Complex add(Complex a, Real b) { return {{}, a.re + b, a.im}; }
	static constexpr Complex add(Real a, Complex b) { return {{}, a + b.re, b.im}; }
	static constexpr Complex subtract(Complex a, Complex b) { return {{}, a.re - b.re, a.im - b.im}; }
	static constexpr Complex subtract(Complex a, Real b) { return {{}, a.re - b, a.im}; }
	static constexpr Complex subtract(Real a, Complex b) { return {{}, a - b.re, -b.im}; }
	static constexpr Complex multiply(Complex a, Real b) { return {{}, a.re * b, a.im * b}; }
	static constexpr Complex multiply(Real a, Complex b) { return {{}, a * b.re, a * b.im}; }
	static constexpr Complex divide(Complex a, Real b) { return {{}, a.re / b, a.im / b}; }
	static constexpr Complex divide(Real a, Complex b) { return divide(Complex(a), b); }
	/* clang-format on */

	static constexpr Complex multiply(Complex a, Complex b)
	{
		return {{}, a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
	}

	static constexpr Complex divide(Complex a, Complex b)
	{
		if ((b.re < 0 ? -b.re : b.re) < (b.im < 0 ? -b.im : b.im)) {
			Real ratio = b.re / b.im;
			return divide(Complex({}, a.re * ratio + a.im, a.im * ratio - a.re),
				      b.re * ratio + b.im);
		}
		Real ratio = b.im / b.re;
		return divide(Complex({}, a.im * ratio + a.re, a.im - a.re * ratio),
			      b.im * ratio + b.re);
	}
};

#define STRUCTPIPE_COMPLEX_OPERATOR(op, name)                                                      \
	template <class A, class B>                                                                \
	requires structpipe_complex_pair<A, B>                                                     \
	constexpr auto operator op(A a, B b)                                                       \
	{                                                                                          \
		using Real = structpipe_precision<A, B>;                                           \
		return structpipe_arithmetic<Real>::name(structpipe_converted<Real, A>(a),         \
							 structpipe_converted<Real, B>(b));        \
	}                                                                                          \
	template <class A, class B>                                                                \
	requires structpipe_complex_pair<A, B>                                                     \
	constexpr A operator op##=(A &a, B b)                                                      \
	{                                                                                          \
		return a = A(a op b);                                                              \
	}

STRUCTPIPE_COMPLEX_OPERATOR(+, add)
STRUCTPIPE_COMPLEX_OPERATOR(-, subtract)
STRUCTPIPE_COMPLEX_OPERATOR(*, multiply)
STRUCTPIPE_COMPLEX_OPERATOR(/, divide)

/* C++ derives != from it. */
template <class A, class B>
requires structpipe_complex_pair<A, B>
constexpr bool operator==(A a, B b)
{
	structpipe_complex<structpipe_precision<A, B>> left = a, right = b;
	return left.re == right.re && left.im == right.im;
}

template <class Real>
constexpr structpipe_complex<Real> operator+(structpipe_complex<Real> z)
{
	return z;
}

template <class Real>
constexpr structpipe_complex<Real> operator-(structpipe_complex<Real> z)
{
	return {{}, -z.re, -z.im};
}

/* GNU's spelling of conj. */
template <class Real>
constexpr structpipe_complex<Real> operator~(structpipe_complex<Real> z)
{
	return {{}, z.re, -z.im};
}

/* The rest is for ?:, which in C++ finds no common type where each arm converts to the other. The
 * comma gives the type of a value, and unlike a call it takes one that is void. */
struct structpipe_decay {
	template <class Type>
	Type operator,(Type value) const;
};

template <class Type>
constexpr bool structpipe_is_pointer = false;
template <class Type>
constexpr bool structpipe_is_pointer<Type *> = true;

/* What an arm is cast to. An integer beside a pointer is a null pointer. */
template <class Own, class Other>
using structpipe_arm = structpipe_if<
	structpipe_complex_pair<Own, Other>, structpipe_complex<structpipe_precision<Own, Other>>,
	structpipe_if<structpipe_real<Own> && structpipe_is_pointer<Other>, Other, Own>>;

template <class Type>
Type structpipe_some();

template <class A, class B>
using structpipe_conditional = decltype(true ? structpipe_some<structpipe_arm<A, B>>()
					     : structpipe_some<structpipe_arm<B, A>>());

#define STRUCTPIPE_TYPE(value) decltype(structpipe_decay(), value)
#define STRUCTPIPE_CONDITIONAL(A, B) structpipe_conditional<A, B>
#define STRUCTPIPE_ARM(Own, Other) static_cast<structpipe_arm<Own, Other>>
