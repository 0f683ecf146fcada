// <assert.h> and <cassert>. Every back end has assert before the source begins, and so before it can define NDEBUG.
#ifdef NDEBUG
#undef assert
#define assert(...) ((void)0)
#endif
