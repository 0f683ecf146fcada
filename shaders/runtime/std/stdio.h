// <stdio.h> and <cstdio>. Of these a kernel can call only printf: see stdlib.h.
#ifndef VKCUDA_STDIO_H
#define VKCUDA_STDIO_H

#include <vkcuda/std/stddef.h>

struct FILE;
FILE* host_stream(int);
#define stdin host_stream(0)
#define stdout host_stream(1)
#define stderr host_stream(2)
#define EOF (-1)

FILE* fopen(const char*, const char*);
int fclose(FILE*);
int fflush(FILE*);
size_t fread(void*, size_t, size_t, FILE*);
size_t fwrite(const void*, size_t, size_t, FILE*);
int puts(const char*);
int fputs(const char*, FILE*);
void perror(const char*);
template <class... A> int fprintf(FILE*, const char*, A...);
template <class... A> int sprintf(char*, const char*, A...);
template <class... A> int snprintf(char*, size_t, const char*, A...);

namespace std {
using ::FILE, ::fclose, ::fflush, ::fopen, ::fprintf, ::fputs, ::fread, ::fwrite, ::perror, ::printf, ::puts, ::snprintf, ::sprintf;
}

#endif
