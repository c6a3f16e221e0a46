// clang packs the values of a variadic call as CUDA's vprintf takes them. That counts them, where OpenCL C gives 0.
int __gputest_printf(__constant const char* format, ...) __asm__("vprintf") __attribute__((format(printf, 1, 2)));
static inline __attribute__((always_inline, nodebug)) int __gputest_status(int count) { return count < 0 ? -1 : 0; }
#define printf(...) __gputest_status(__gputest_printf(__VA_ARGS__))
