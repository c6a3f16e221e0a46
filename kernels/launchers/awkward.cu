// Host code in many styles. None of it may keep the one function that a test calls from being built.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>

using namespace std;

#define N 4
#define LAUNCHER(name, T) \
    extern "C" int name##_##T(T* y) { return sizeof(T); }
LAUNCHER(size_of, float)

enum class Mode : int { fast, exact };
enum Colour { red, green } colour = green;
struct Opaque;
struct Abstract {
    virtual void run() = 0;
};
struct Unmovable {
    Unmovable() = default;
    Unmovable(const Unmovable&) = delete;
};
union Bits {
    int i;
    float f;
};

namespace {
int count = 0;
volatile int flag;
const char* const names[] = {"a;", "b}"};
}  // namespace
static map<string, int> table{{"one", 1}};
static mutex table_lock;
static atomic<int> counter{0};
static auto lambda = [](int x) { return x < N; };
static void (*callback)(int) = nullptr;
constexpr size_t limit = 1 << 10;
cudaDeviceProp properties;
int &alias = colour == red ? table["a"] : table["b"], grid[2][3];

__host__ __device__ inline int both(int x) { return x + 1; }
__device__ float norm(float2 x) { return x.x; }
float norm(const float* x, int n = N > 2 ? 1 : 0) { return n; }
static float max(float2 x) { return x.x; }
auto deduced(half2 x, __nv_bfloat16) { return 1; }
auto trailing(Mode mode, dim3 block = dim3(1, 2)) noexcept -> unsigned { return int(mode) + block.y; }
[[nodiscard]] [[deprecated]] static inline constexpr int attributed(const int x) { return x; }
int arrays(const float (&x)[N], int y[], float* __restrict__ z) { return 0; }
void higher(function<void()> f, void (*g)(int), int Abstract::*member) {}
void opaque(const Opaque& x, Abstract& y, const Abstract& z, Unmovable w) {}
void moved(unique_ptr<int> p, string&& s, initializer_list<int> list) {}
Unmovable make() { return {}; }
mutex& get_lock() { return table_lock; }
const Opaque& same(const Opaque& x) { return x; }
int (&get_grid())[2][3] { return grid; }
void report(const char* format, va_list arguments) {}
ostream& operator<<(ostream& out, Mode) { return out; }
template <class... Ts> int variadic(Ts... values) { return sizeof...(Ts); }
template <class T, enable_if_t<(sizeof(T) > 2), int> = 0> int pick(T) { return 1; }
template <class T, enable_if_t<(sizeof(T) <= 2), int> = 0> int pick(T) { return 2; }
inline namespace v2 {
int from_bits(Bits bits) { return bits.i; }
}  // namespace v2
