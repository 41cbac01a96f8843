/* SIGTERM, SIGINT and SIGHUP. They are blocked everywhere and one thread waits for them, because a
 * handler would not be safe: NVRTC puts its own in the place of ours while it compiles. */
#pragma once

/* Call it before there are other threads. At first SIGHUP is ignored, and the other two end the
 * process together with any compiler that it is running. */
void signals_init(void);

/* From now on each signal is only a byte, its number, to be read from the returned descriptor. That
 * never blocks and is never closed. If a signal is ending the process, this does not return. */
int signals_divert(void);
