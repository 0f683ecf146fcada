// <stdlib.h> and <cstdlib>.
#ifndef VKCUDA_STDLIB_H
#define VKCUDA_STDLIB_H

#include <vkcuda/std/stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647

// These are declared for the host functions of shared headers. A kernel that reaches one does not link.
void abort();
void exit(int);
int rand();
void srand(unsigned);
double drand48();
int atoi(const char*);
double atof(const char*);
char* getenv(const char*);
void* calloc(size_t, size_t);
void* realloc(void*, size_t);

namespace std {
using ::abort, ::abs, ::atof, ::atoi, ::calloc, ::exit, ::free, ::getenv, ::labs, ::llabs, ::malloc, ::rand, ::realloc, ::srand;
}

#endif
