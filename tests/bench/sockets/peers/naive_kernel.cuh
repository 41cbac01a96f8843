/* A thread for each record, for both GPU peers. It follows records.h. */
#pragma once

extern "C" __global__ void kinematics(const particle *__restrict__ in, point *__restrict__ out,
				      unsigned count)
{
	unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= count)
		return;
	const particle &p = in[i];
	double t = p.dt_us * 1e-6;
	for (int k = 0; k < 3; k++)
		out[i].position[k] =
			p.position[k] + t * (p.velocity[k] + 0.5 * t * p.acceleration[k]);
}
