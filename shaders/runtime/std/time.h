// <time.h> and <ctime>. Of these a kernel can call only clock: see stdlib.h.
#ifndef VKCUDA_TIME_H
#define VKCUDA_TIME_H

#define CLOCKS_PER_SEC 1000000L

typedef long long time_t;
time_t time(time_t*);

namespace std {
using ::clock, ::clock_t, ::time, ::time_t;
}

#endif
