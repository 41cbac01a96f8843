/* Two-body propagation along any conic, in any consistent units.
 *
 * With the universal anomaly s, defined by dt = r ds, one equation covers the ellipse, the
 * parabola and the hyperbola:
 *
 *     t(s) = r0 G1(s) + sigma G2(s) + mu G3(s)
 *
 * Its slope is the radius, so it only rises, and a bracket around the root cannot fail. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

struct state {
	double position[3], velocity[3]; /* At epoch. */
	double epoch, target;
	double mu;         /* The gravitational parameter, G times M. */
	int32_t id, flags; /* The sender's own; not read. */
};

struct point {
	double position[3]; /* At target; NaN if the state has no answer. */
};

#define MAX_ITERATIONS 100
#define TOLERANCE 1e-15

struct orbit {
	double mu;
	double r0;    /* The radius at the start. */
	double sigma; /* Position dot velocity at the start. */
	double beta;  /* mu over the semi-major axis: positive for an ellipse. */
	double h2;    /* The angular momentum, squared. */
};

/* Gk(s) = s^k ck(beta s^2), where ck are the Stumpff functions. */
struct universal {
	double g0, g1, g2, g3;
};

/* The path from the start to some s. */
struct arc {
	double time, radius, radius_slope; /* t(s) and its first two derivatives. */
	double time_terms; /* The size of what was added up for time, which sets its rounding. */
	double f, g;       /* The arc ends at f position + g velocity. */
};

static double dot(const double a[3], const double b[3])
{
	return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static double cross_squared(const double a[3], const double b[3])
{
	double cross[3] = {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2],
			   a[0] * b[1] - a[1] * b[0]};
	return dot(cross, cross);
}

static struct universal universal_at(double beta, double s)
{
	double z = beta * s * s, c2, c3;
	if (fabs(z) < 1) {
		/* The closed forms cancel near a parabola and over short steps. */
		c2 = c3 = 1;
		for (int n = 18; n >= 4; n -= 2) {
			c2 = 1 - z * c2 * (1.0 / (n * (n - 1)));
			c3 = 1 - z * c3 * (1.0 / (n * (n + 1)));
		}
		c2 *= 1.0 / 2;
		c3 *= 1.0 / 6;
	} else {
		double x = sqrt(fabs(z));
		double half = z > 0 ? sin(x / 2) : sinh(x / 2);
		c2 = 2 * half * half / fabs(z);
		c3 = (x - (z > 0 ? sin(x) : sinh(x))) / (x * z);
	}
	struct universal u = {1 - z * c2, s * (1 - z * c3), s * s * c2, s * s * s * c3};
	return u;
}

static struct arc arc_to(const struct orbit *orbit, double s)
{
	double mu = orbit->mu, r0 = orbit->r0, sigma = orbit->sigma, beta = orbit->beta;
	struct universal u = universal_at(beta, s);
	struct arc arc;
	arc.f = 1 - mu * u.g2 / r0;

	if (sigma < 0 && beta * s * s < -1) {
		/* Falling in along a hyperbola, the growing exponentials in G1 and G2 nearly
		 * cancel. What is left of them follows from the angular momentum without a
		 * subtraction. */
		double k = sqrt(-beta), a = mu / -beta;
		double growing = (mu * a + orbit->h2) / (k * (r0 + a) - sigma);
		double fading = (r0 + a) * exp(-k * s);
		double gained = growing * u.g2 + (r0 + a - fading) / k;
		arc.time = gained - a * s;
		arc.time_terms = gained + a * s;
		arc.radius = growing * u.g1 + fading - a;
		arc.radius_slope = growing * u.g0 - k * fading;
		arc.g = arc.time - mu * u.g3;
		return arc;
	}
	arc.g = r0 * u.g1 + sigma * u.g2;
	arc.time = arc.g + mu * u.g3;
	arc.time_terms = fabs(r0 * u.g1) + fabs(sigma * u.g2) + mu * u.g3;
	arc.radius = r0 * u.g0 + sigma * u.g1 + mu * u.g2;
	arc.radius_slope = sigma * u.g0 + (mu - beta * r0) * u.g1;
	return arc;
}

/* An s beyond the root, for up to half a revolution. No orbit gains anomaly faster than a
 * straight fall through the centre, whose t(s) is simple enough to invert. */
static double anomaly_limit(const struct orbit *orbit, double dt)
{
	double limit = cbrt(48 * dt / orbit->mu);
	if (orbit->beta >= 0)
		return limit;
	double k = sqrt(-orbit->beta);
	return fmin(limit, 2.5 / k * asinh(k / 2 * (k * k * dt / orbit->mu + limit)));
}

/* Solves t(s) = dt, for dt >= 0, by Laguerre's method; bisects where that strays or crawls. */
static bool solve(const struct orbit *orbit, double dt, struct arc *arc)
{
	double low = 0, high = anomaly_limit(orbit, dt);
	double s = fmin(dt / orbit->r0, high / 2), last_step = 2 * high;

	for (int i = 0; i < MAX_ITERATIONS; i++) {
		*arc = arc_to(orbit, s);
		double miss = arc->time - dt, r = arc->radius;

		/* Rounding in the sum and in s itself decides how small the miss can get. */
		double noise = TOLERANCE * (arc->time_terms + fabs(r) * s);
		if (isfinite(noise) && (fabs(miss) <= noise || high - low <= TOLERANCE * s))
			return true;
		if (miss < 0 && isfinite(miss))
			low = s;
		else
			high = s;

		double step =
			-5 * miss / (r + sqrt(fabs(16 * r * r - 20 * miss * arc->radius_slope)));
		if (!(s + step > low && s + step < high && fabs(step) < last_step / 2))
			step = (low + high) / 2 - s;
		s += step;
		last_step = fabs(step);
	}
	return false;
}

static bool propagate(const struct state *in, double position[3])
{
	struct orbit orbit;
	orbit.mu = in->mu;
	orbit.r0 = sqrt(dot(in->position, in->position));
	orbit.beta = 2 * in->mu / orbit.r0 - dot(in->velocity, in->velocity);
	double dt = in->target - in->epoch;
	/* A zero radius, and any mu or velocity that is not finite, show in beta. */
	if (!(in->mu > 0 && isfinite(orbit.r0) && isfinite(orbit.beta) && isfinite(dt)))
		return false;

	if (orbit.beta > 0) {
		double period = 2 * M_PI * in->mu / (orbit.beta * sqrt(orbit.beta));
		if (fabs(dt) > period / 2)
			dt = remainder(dt, period);
	}

	/* Going back in time is going forward with the velocity reversed. */
	double direction = dt < 0 ? -1 : 1;
	orbit.sigma = direction * dot(in->position, in->velocity);
	orbit.h2 = cross_squared(in->position, in->velocity);
	struct arc arc;
	if (!solve(&orbit, fabs(dt), &arc))
		return false;

	for (int k = 0; k < 3; k++)
		position[k] = arc.f * in->position[k] + direction * arc.g * in->velocity[k];
	return isfinite(position[0] + position[1] + position[2]);
}

void transform(const struct state *in, struct point *out)
{
	if (!propagate(in, out->position))
		for (int k = 0; k < 3; k++)
			out->position[k] = NAN;
}
