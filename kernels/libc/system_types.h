/* Stands in for <sys/types.h>, <linux/types.h>, <time.h> and <sys/time.h>, whose types appear in
 * vendors' records. */
#pragma once

#define __BEGIN_DECLS
#define __END_DECLS

typedef long ssize_t, off_t, time_t, suseconds_t;
typedef int pid_t;
typedef unsigned char u_char, u_int8_t, __u8;
typedef unsigned short u_short, ushort, u_int16_t, __u16, __le16, __be16;
typedef unsigned u_int, uint, u_int32_t, __u32, __le32, __be32;
typedef unsigned long u_long, ulong, u_int64_t;
typedef unsigned long long __u64, __le64, __be64;
typedef signed char __s8;
typedef short __s16;
typedef int __s32;
typedef long long __s64;

/* The C library's and the kernel's headers define these two unless the macros say that they exist.
 */
#ifndef _STRUCT_TIMESPEC
#define _STRUCT_TIMESPEC 1
struct timespec {
	time_t tv_sec;
	long tv_nsec;
};
#endif

#if !defined __timeval_defined && !defined _LINUX_TIME_H
#define __timeval_defined 1
struct timeval {
	time_t tv_sec;
	suseconds_t tv_usec;
};
#endif
