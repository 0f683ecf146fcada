// <string.h> and <cstring>. Of these a kernel can call only memcpy and memset: see stdlib.h.
#ifndef VKCUDA_STRING_H
#define VKCUDA_STRING_H

#include <vkcuda/std/stddef.h>

int memcmp(const void*, const void*, size_t);
void* memmove(void*, const void*, size_t);
size_t strlen(const char*);
int strcmp(const char*, const char*);
int strncmp(const char*, const char*, size_t);
char* strcpy(char*, const char*);
char* strncpy(char*, const char*, size_t);

namespace std {
using ::memcmp, ::memcpy, ::memmove, ::memset, ::strcmp, ::strcpy, ::strlen, ::strncmp, ::strncpy;
}

#endif
