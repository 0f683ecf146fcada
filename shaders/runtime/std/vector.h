// <vector>, declared for the host functions of shared headers. No kernel can use it.
#ifndef VKCUDA_VECTOR_H
#define VKCUDA_VECTOR_H

#include <vkcuda/std/stddef.h>

namespace std {

template <class T> struct vector {
    typedef T value_type;
    typedef T* iterator;
    typedef const T* const_iterator;
    vector();
    vector(initializer_list<T>);
    explicit vector(size_t);
    vector(size_t, const T&);
    size_t size() const;
    bool empty() const;
    T* data() const;
    T* begin() const;
    T* end() const;
    T& front() const;
    T& back() const;
    T& operator[](size_t) const;
    void clear();
    void reserve(size_t);
    void push_back(const T&);
    template <class... A> void resize(size_t, A...);
    template <class... A> T& emplace_back(A...);
};

}  // namespace std

#endif
