/* C's types for bit-fields in expressions, for the casts of
 * daemon/compile/gpu/rewrite_bit_fields.c. Part of prelude.cuh. */

/* With GCC a bit-field of 33 to 63 bits has an integer type of just that width. An enum stands for
 * it, since it converts as an integer does and can still have operators of its own. */
template <int width, class Holder>
struct structpipe_wide {
	enum type : Holder {
	};
	friend constexpr int structpipe_width(type)
	{
		return width;
	}
};

template <class Type>
concept structpipe_is_wide = requires(Type value)
{
	structpipe_width(value);
};

template <class Type>
concept structpipe_is_integer = !__is_class(Type) && requires(Type value, int *array)
{
	array[value];
};

/* The width and the sign of an integer after promotion. */
template <class Type>
struct structpipe_rank {
	using holder = decltype(+Type());
	static constexpr int width = 8 * sizeof(holder);
};

template <structpipe_is_wide Type>
struct structpipe_rank<Type> {
	using holder = __underlying_type(Type);
	static constexpr int width = structpipe_width(Type());
};

/* The usual arithmetic conversions, for two integers of which one is wide. */
template <class A, class B>
using structpipe_common =
	structpipe_if<(structpipe_rank<A>::width == structpipe_rank<B>::width
			       ? typename structpipe_rank<A>::holder(-1) > 0
			       : structpipe_rank<A>::width > structpipe_rank<B>::width),
		      A, B>;

template <class Type>
constexpr Type structpipe_wrap(auto value)
{
	using rank = structpipe_rank<Type>;
	if constexpr (structpipe_is_wide<Type>)
		return Type(typename rank::holder((unsigned long)value << (64 - rank::width)) >>
			    (64 - rank::width));
	else
		return Type(value);
}

/* A value converted to Type, in an integer that the built-in operators take. */
template <class Type>
constexpr auto structpipe_held(auto value)
{
	return typename structpipe_rank<Type>::holder(structpipe_wrap<Type>(value));
}

template <class A, class B>
concept structpipe_wide_pair =
	(structpipe_is_wide<A> ||
	 structpipe_is_wide<B>)&&structpipe_is_integer<A> &&structpipe_is_integer<B>;

#define STRUCTPIPE_OPERATOR(op, Result, Operand)                                                   \
	template <class A, class B>                                                                \
	requires structpipe_wide_pair<A, B>                                                        \
	constexpr auto operator op(A a, B b)                                                       \
	{                                                                                          \
		using Common = structpipe_common<A, B>;                                            \
		using Held = typename structpipe_rank<Common>::holder;                             \
		return structpipe_wrap<Result>(Operand(structpipe_held<Common>(a))                 \
						       op Operand(structpipe_held<Common>(b)));    \
	}

/* Those that can overflow work unsigned, and so wrap. */
using structpipe_unsigned = unsigned long;
/* clang-format off */
STRUCTPIPE_OPERATOR(+, Common, structpipe_unsigned) STRUCTPIPE_OPERATOR(-, Common, structpipe_unsigned)
STRUCTPIPE_OPERATOR(*, Common, structpipe_unsigned)
STRUCTPIPE_OPERATOR(/, Common, Held) STRUCTPIPE_OPERATOR(%, Common, Held)
STRUCTPIPE_OPERATOR(&, Common, Held) STRUCTPIPE_OPERATOR(|, Common, Held)
STRUCTPIPE_OPERATOR(^, Common, Held)
STRUCTPIPE_OPERATOR(<, bool, Held) STRUCTPIPE_OPERATOR(<=, bool, Held)
STRUCTPIPE_OPERATOR(>, bool, Held) STRUCTPIPE_OPERATOR(>=, bool, Held)
STRUCTPIPE_OPERATOR(==, bool, Held) STRUCTPIPE_OPERATOR(!=, bool, Held)
	/* clang-format on */

	template <structpipe_is_wide A, structpipe_is_integer B>
	constexpr A operator<<(A a, B b)
{
	return structpipe_wrap<A>((unsigned long)a << int(b));
}

template <structpipe_is_wide A, structpipe_is_integer B>
constexpr A operator>>(A a, B b)
{
	return A(structpipe_held<A>(a) >> int(b));
}

template <structpipe_is_wide A>
constexpr A operator+(A a)
{
	return a;
}

template <structpipe_is_wide A>
constexpr A operator-(A a)
{
	return structpipe_wrap<A>(-(unsigned long)a);
}

template <structpipe_is_wide A>
constexpr A operator~(A a)
{
	return structpipe_wrap<A>(~(unsigned long)a);
}

template <class Type>
struct structpipe_value {
	using type = Type;
};

template <class Type>
struct structpipe_value<Type &> : structpipe_value<Type> {
};

/* Stands in the struct that has the bit-field. */
#define STRUCTPIPE_WIDTH(id, width)                                                                \
	enum {                                                                                     \
		structpipe_width_##id = width                                                      \
	}

template <int width, class Promoted>
using structpipe_sized = structpipe_if<(sizeof(Promoted) == 8 && width < 64),
				       typename structpipe_wide<width, Promoted>::type, Promoted>;

/* Declares the test for one name. It returns the promoted member, or nothing for a plain one. */
#define STRUCTPIPE_BIT_FIELD(id, name)                                                             \
	template <class Parent>                                                                    \
	auto structpipe_bit_field_##id(Parent &&parent)                                            \
	{                                                                                          \
		using Owner = typename structpipe_value<Parent>::type;                             \
		if constexpr (requires { Owner::structpipe_width_##id; })                          \
			return structpipe_sized<Owner::structpipe_width_##id,                      \
						decltype(+parent.name)>();                         \
		else if constexpr (!requires { sizeof(parent.name); })                             \
			return +parent.name;                                                       \
	}

template <class Promoted, class Plain>
struct structpipe_operand {
	using type = Promoted;
};

template <class Plain>
struct structpipe_operand<void, Plain> {
	using type = Plain;
};

#define STRUCTPIPE_AS_BIT_FIELD(id, parent, use)                                                   \
	static_cast<structpipe_operand<decltype(structpipe_bit_field_##id(parent)),                \
				       decltype(use)>::type>

/* STRUCTPIPE_AS_EITHER(a, b)(a) converts an arm of ?: to the type of the whole. The comma does
 * nothing unless an arm is wide, and unlike a call it takes an arm that is void. */
template <class A, class B>
struct structpipe_either {
	constexpr auto operator,(auto arm) const requires structpipe_wide_pair<A, B>
	{
		return structpipe_wrap<structpipe_common<A, B>>(arm);
	}
};

#define STRUCTPIPE_AS_EITHER(a, b)                                                                 \
	structpipe_either<structpipe_value<decltype(a)>::type,                                     \
			  structpipe_value<decltype(b)>::type>(),                                  \
		static_cast<decltype(true ? a : b)>
