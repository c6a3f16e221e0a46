// What lets gputest call the host functions of the source that comes before this. thunks.rs appends a line for
// each function and variable. The source's macros are still defined, so every name here is a reserved one.
// The structs are laid out as those of gpu/module/host/library.rs.

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <exception>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace __gputest_host {

struct _Type {
    const char* __mangled;
    size_t __size;  // 0 unless bytes from Rust can stand for it
};

struct _Overload {
    const _Overload* __next;
    const char* __name;
    const _Type* __types;  // the result, and then the parameters
    size_t __parameters;
    size_t __required;
    // It gives the function's result if that is a cudaError_t.
    cudaError_t (*__invoke)(size_t __given, void* const* __arguments, void* __result);
};

struct _Variable {
    const _Variable* __next;
    const char* __name;
    void* __address;  // for a variable of the device, that of its stand-in on the host
    size_t __size;
    bool __is_on_device;
};

struct _Interface {
    const _Overload* __overloads;
    const _Variable* __variables;
    bool (*__call)(const _Overload*, size_t __given, void* const* __arguments, void* __result);
    const char* (*__finish)();
    cudaError_t (*__copy)(const _Variable*, void* __bytes, bool __is_write);
    const char* __base;
};

// Where `exit` returns to, and what the call then says of itself.
static thread_local jmp_buf* __way_out;
static thread_local char __ending[2048];

static void __describe(const char* __what, cudaError_t __error) {
    if (__error == cudaSuccess || __ending[0]) return;
    snprintf(__ending, sizeof __ending, __what, cudaGetErrorName(__error), cudaGetErrorString(__error));
}

// It gives false if `__stop` has left the function.
static bool __call(const _Overload* __overload, size_t __given, void* const* __arguments, void* __result) {
    cudaGetLastError();
    __ending[0] = 0;
    jmp_buf __here;
    __way_out = &__here;
    if (setjmp(__here)) {
        __way_out = nullptr;
        return false;
    }
    try {
        __describe("returned %s (%s)", __overload->__invoke(__given, __arguments, __result));
    } catch (const ::std::exception& __exception) {
        snprintf(__ending, sizeof __ending, "threw an exception: %s", __exception.what());
    } catch (const char* __text) {
        snprintf(__ending, sizeof __ending, "threw an exception: %s", __text);
    } catch (...) {
        snprintf(__ending, sizeof __ending, "threw an exception that is no `std::exception`");
    }
    __way_out = nullptr;
    return true;
}

// Waits for the call's work. It gives the end of a sentence if the call has failed, and otherwise nothing.
static const char* __finish() {
    __describe("left %s (%s) pending", cudaGetLastError());
    __describe("started work that ended with %s (%s)", cudaDeviceSynchronize());
    fflush(stdout);
    return __ending;
}

static cudaError_t __copy(const _Variable* __variable, void* __bytes, bool __is_write) {
    void* __address = __variable->__address;
    if (!__variable->__is_on_device) {
        memcpy(__is_write ? __address : __bytes, __is_write ? __bytes : __address, __variable->__size);
        return cudaSuccess;
    }
    const void* __symbol = __address;
    cudaError_t __error = __is_write ? cudaMemcpyToSymbol(__symbol, __bytes, __variable->__size)
                                     : cudaMemcpyFromSymbol(__bytes, __symbol, __variable->__size);
    return __error != cudaSuccess ? __error : cudaDeviceSynchronize();
}

}  // namespace __gputest_host

extern "C" {
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
__attribute__((visibility("default"))) ::__gputest_host::_Interface __gputest_interface = {
    nullptr, nullptr, ::__gputest_host::__call, ::__gputest_host::__finish, ::__gputest_host::__copy, __ehdr_start};
}

namespace __gputest_host {

template <class _Param>
using _Value = ::std::remove_cv_t<::std::remove_reference_t<_Param>>;

template <class _Param, class = void>
struct _Traits {
    static constexpr size_t __size = 0;
    static const char* __mangled() { return ::std::is_void<_Param>::value ? "v" : "10incomplete"; }
};

// What has a destructor owns something, and what is written through a reference would be lost.
template <class _Param>
struct _Traits<_Param, decltype(void(sizeof(_Value<_Param>)))> {
    using _Referred = ::std::remove_reference_t<_Param>;
    static constexpr bool __is_bytes = ::std::is_trivially_destructible<_Referred>::value &&
                                       !::std::is_polymorphic<_Referred>::value &&
                                       (!::std::is_lvalue_reference<_Param>::value || ::std::is_const<_Referred>::value);
    static constexpr size_t __size = __is_bytes ? sizeof(_Referred) : 0;
    static const char* __mangled() { return typeid(_Param).name(); }
};

template <class _Param>
struct _Argument {
    alignas(_Value<_Param>) unsigned char __bytes[sizeof(_Value<_Param>)];
    explicit _Argument(const void* __from) { memcpy(__bytes, __from, sizeof __bytes); }
    _Param&& __get() { return static_cast<_Param&&>(*reinterpret_cast<_Value<_Param>*>(__bytes)); }
};

// It converts to one type alone, so that a call with fewer arguments does not find another overload.
template <class _Param>
struct _Exactly {
    template <class _To, class = ::std::enable_if_t<::std::is_same<_Value<_To>, _Value<_Param>>::value>>
    operator _To() const;
};

template <size_t _Index, class _First, class... _Rest>
struct _Nth : _Nth<_Index - 1, _Rest...> {};
template <class _First, class... _Rest>
struct _Nth<0, _First, _Rest...> {
    using _Param = _First;
};

static cudaError_t __status(const cudaError_t& __result) { return __result; }
template <class _Result>
static cudaError_t __status(const _Result&) {
    return cudaSuccess;
}

// One overload. `_Name::__call` calls the function by its name, which fills in up to `_Defaults` arguments.
template <class _Name, size_t _Defaults, class... _Params>
struct _Thunk {
    static constexpr size_t __count = sizeof...(_Params);
    template <size_t _Index>
    using _Param = typename _Nth<_Index, _Params..., void>::_Param;
    template <size_t _Given>
    using _Indices = ::std::make_index_sequence<_Given>;
    using _Result = decltype(_Name::__call(::std::declval<_Params>()...));

    template <size_t... _Index>
    static auto __takes(::std::index_sequence<_Index...>, int)
        -> decltype(void(_Name::__call(::std::declval<_Exactly<_Param<_Index>>>()...)), true);
    template <class _Sequence>
    static void __takes(_Sequence, long);

    // The fewest arguments that it takes, given that it takes `_Given`.
    template <size_t _Given>
    static constexpr size_t __required() {
        if constexpr (_Given == 0 || __count - _Given == _Defaults) {
            return _Given;
        } else if constexpr (::std::is_void<decltype(__takes(_Indices<_Given - 1>{}, 0))>::value) {
            return _Given;
        } else {
            return __required<_Given - 1>();
        }
    }

    template <size_t... _Index>
    static cudaError_t __invoke_with(::std::index_sequence<_Index...>, void* const* __arguments, void* __result) {
        if constexpr (!(_Traits<_Param<_Index>>::__size && ...)) {
            return cudaErrorNotSupported;
        } else if constexpr (!_Traits<_Value<_Result>>::__size) {
            _Name::__call(_Argument<_Param<_Index>>(__arguments[_Index]).__get()...);
            return cudaSuccess;
        } else {
            const auto& __value = _Name::__call(_Argument<_Param<_Index>>(__arguments[_Index]).__get()...);
            if (__result) memcpy(__result, (const void*)__builtin_addressof(__value), sizeof(_Value<_Result>));
            return __status(__value);
        }
    }

    template <size_t _Given>
    static cudaError_t __invoke(size_t __given, void* const* __arguments, void* __result) {
        if constexpr (_Given > __required<__count>()) {
            if (__given < _Given) return __invoke<_Given - 1>(__given, __arguments, __result);
        }
        return __invoke_with(_Indices<_Given>{}, __arguments, __result);
    }

    static void __add(const char* __name) {
        using _Returned = _Traits<_Value<_Result>>;
        static const _Type __types[] = {{_Returned::__mangled(), _Returned::__size},
                                        {_Traits<_Params>::__mangled(), _Traits<_Params>::__size}...};
        // A template and its prototype come here with the same types, and are added once.
        static const _Overload __overload = [&] {
            const _Overload* __next = ::std::exchange(__gputest_interface.__overloads, &__overload);
            return _Overload{__next, __name, __types, __count, __required<__count>(), __invoke<__count>};
        }();
    }
};

// The last argument of these is 0, which prefers the first form wherever that is valid.
template <class _Name, size_t _Defaults, class _Result, class... _Params>
auto __add_function(const char* __name, _Result (*)(_Params...), int)
    -> decltype(void(_Name::__call(::std::declval<_Params>()...)), true) {
    _Thunk<_Name, _Defaults, _Params...>::__add(__name);
    return true;
}
template <class _Name, size_t _Defaults, class _Pointer>
bool __add_function(const char*, _Pointer, long) {
    return false;
}

template <class _Host>
bool __add_variable(const char* __name, _Host& __variable) {
    if constexpr (::std::is_trivially_copyable<_Host>::value && !::std::is_const<_Host>::value) {
        __gputest_interface.__variables = new _Variable{__gputest_interface.__variables, __name,
                                                        (void*)__builtin_addressof(__variable), sizeof(_Host), false};
    }
    return true;
}

__attribute__((destructor)) static void __forget_variables() {
    while (const _Variable* __first = __gputest_interface.__variables) {
        __gputest_interface.__variables = __first->__next;
        delete __first;
    }
}

extern "C" [[noreturn]] void __real__exit(int);

// Leaves the function as `exit` would, with no destructor run. On any other thread the process must end.
[[noreturn]] static void __stop() {
    if (__way_out) longjmp(*__way_out, 1);
    fflush(nullptr);
    fprintf(stderr, "gputest: outside the thread of a `call_host!`, its C++ code %s\n", __ending);
    __real__exit(101);
}

}  // namespace __gputest_host

// The linker sends the source's calls of each of these functions to its `__wrap_` form.
extern "C" {

[[noreturn]] void __wrap_exit(int __status) {
    snprintf(::__gputest_host::__ending, sizeof ::__gputest_host::__ending, "called `exit(%d)`", __status);
    ::__gputest_host::__stop();
}

[[noreturn]] void __wrap__exit(int __status) { __wrap_exit(__status); }
[[noreturn]] void __wrap_quick_exit(int __status) { __wrap_exit(__status); }

[[noreturn]] void __wrap_abort() {
    snprintf(::__gputest_host::__ending, sizeof ::__gputest_host::__ending, "called `abort()`");
    ::__gputest_host::__stop();
}

[[noreturn]] void __wrap___assert_fail(const char* __claim, const char* __file, unsigned __line, const char*) {
    snprintf(::__gputest_host::__ending, sizeof ::__gputest_host::__ending, "failed `assert(%s)` at %s:%u", __claim, __file,
             __line);
    ::__gputest_host::__stop();
}

void __real___cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int);
void __wrap___cudaRegisterVar(void** __fatbin, char* __stand_in, char* __device, const char* __symbol, int __is_extern,
                              size_t __size, int __is_constant, int __is_global) {
    __gputest_interface.__variables =
        new ::__gputest_host::_Variable{__gputest_interface.__variables, __symbol, __stand_in, __size, true};
    __real___cudaRegisterVar(__fatbin, __stand_in, __device, __symbol, __is_extern, __size, __is_constant, __is_global);
}

#ifdef __GPUTEST_POISONS
// A GPU's new memory is mostly zeros, which would hide that nothing clears it. These bytes are a NaN in every float.
cudaError_t __real_cudaMalloc(void**, size_t);
cudaError_t __wrap_cudaMalloc(void** __address, size_t __size) {
    cudaError_t __error = __real_cudaMalloc(__address, __size);
    if (__error != cudaSuccess || __size == 0) return __error;
    __error = cudaMemsetAsync(*__address, 0xff, __size, cudaStreamPerThread);
    return __error != cudaSuccess ? __error : cudaStreamSynchronize(cudaStreamPerThread);
}

#ifndef __CUDART_API_PER_THREAD_DEFAULT_STREAM
cudaError_t __real_cudaMallocAsync(void**, size_t, cudaStream_t);
cudaError_t __wrap_cudaMallocAsync(void** __address, size_t __size, cudaStream_t __stream) {
    cudaError_t __error = __real_cudaMallocAsync(__address, __size, __stream);
    return __error != cudaSuccess || __size == 0 ? __error : cudaMemsetAsync(*__address, 0xff, __size, __stream);
}
#endif
#endif
}
