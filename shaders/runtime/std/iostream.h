// The streams and strings, declared for the host functions of shared headers. No kernel can use them.
#ifndef VKCUDA_IOSTREAM_H
#define VKCUDA_IOSTREAM_H

#include <vkcuda/std/stddef.h>

namespace std {

struct string {
    string();
    string(const char*);
    const char* c_str() const;
    size_t size() const;
    bool empty() const;
    string& operator+=(const string&);
};
string operator+(const string&, const string&);
bool operator==(const string&, const string&);
template <class T> string to_string(T);

struct ostream {};
struct istream {};
struct stringstream : ostream, istream {
    string str() const;
};
typedef stringstream ostringstream;
template <class T> ostream& operator<<(ostream&, const T&);
template <class T> istream& operator>>(istream&, T&);
int setw(int);
int setprecision(int);
constexpr char endl = '\n', flush = 0, fixed = 0;
[[maybe_unused]] static __device__ ostream cout, cerr, clog;

}  // namespace std

#endif
