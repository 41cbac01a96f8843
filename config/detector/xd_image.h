/* The image format of an imaginary detector, written the way vendors write theirs. */
#ifndef XD_IMAGE_H
#define XD_IMAGE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XD_ROWS 512
#define XD_COLS 1024
#define XD_SATURATED 0xFFFFu

typedef uint16_t XD_PIXEL;

typedef struct _XD_IMAGE_INFO {
	uint64_t ullFrameNumber;
	uint32_t ulExposureUs;
	uint16_t usPedestal;       /* What a dark pixel reads. */
	uint16_t uAttenuation : 3; /* The amplifier divided the signal by 2 to this power. */
	uint16_t uModuleId : 13;
	uint16_t usTemperature; /* In hundredths of a kelvin. */
} __attribute__((packed)) XD_IMAGE_INFO;

typedef struct _XD_IMAGE {
	XD_IMAGE_INFO Info;
	XD_PIXEL Pixels[XD_ROWS][XD_COLS];
} XD_IMAGE, *PXD_IMAGE;

#ifdef __cplusplus
}
#endif

#endif
