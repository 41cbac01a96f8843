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
};

/* Gk(s) = s^k ck(beta s^2), where ck are the Stumpff functions. */
struct universal {
	double g0, g1, g2, g3;
};

static double dot(const double a[3], const double b[3])
{
	return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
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
static bool solve(const struct orbit *orbit, double dt, struct universal *u)
{
	double low = 0, high = anomaly_limit(orbit, dt);
	double s = fmin(dt / orbit->r0, high / 2), last_step = 2 * high;

	for (int i = 0; i < MAX_ITERATIONS; i++) {
		*u = universal_at(orbit->beta, s);
		double t1 = orbit->r0 * u->g1, t2 = orbit->sigma * u->g2, t3 = orbit->mu * u->g3;
		double miss = t1 + t2 + t3 - dt;
		double r = orbit->r0 * u->g0 + orbit->sigma * u->g1 + orbit->mu * u->g2;

		/* Rounding in the sum and in s itself decides how small the miss can get. */
		double noise = TOLERANCE * (fabs(t1) + fabs(t2) + t3 + fabs(r) * s);
		if (isfinite(noise) && (fabs(miss) <= noise || high - low <= TOLERANCE * s))
			return true;
		if (miss < 0 && isfinite(miss))
			low = s;
		else
			high = s;

		double bend = orbit->sigma * u->g0 + (orbit->mu - orbit->beta * orbit->r0) * u->g1;
		double step = -5 * miss / (r + sqrt(fabs(16 * r * r - 20 * miss * bend)));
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
	struct universal u;
	if (!solve(&orbit, fabs(dt), &u))
		return false;

	double f = 1 - in->mu * u.g2 / orbit.r0;
	double g = direction * (fabs(dt) - in->mu * u.g3);
	for (int k = 0; k < 3; k++)
		position[k] = f * in->position[k] + g * in->velocity[k];
	return isfinite(position[0] + position[1] + position[2]);
}

void transform(const struct state *in, struct point *out)
{
	if (!propagate(in, out->position))
		for (int k = 0; k < 3; k++)
			out->position[k] = NAN;
}
