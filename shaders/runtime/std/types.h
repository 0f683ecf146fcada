// <sys/types.h>.
#ifndef VKCUDA_TYPES_H
#define VKCUDA_TYPES_H

typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef long ssize_t;

#endif
