/* The records of the kinematics and kepler transforms, restated as a client would. There are no
 * includes, because CuPy compiles this text too. */
#pragma once

struct particle {
	double position[3], velocity[3], acceleration[3];
	int id, dt_us;
};

struct orbit {
	double position[3], velocity[3], epoch, target, mu;
	int id, flags;
};

struct point {
	double position[3];
};
