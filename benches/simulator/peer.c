// Runs one of the kernels of kernels.cu through OpenCL, checks the result, and prints the seconds of the fastest launch.
//
//     peer product|saxpy SIZE LAUNCHES
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char* SOURCE =
    "kernel void product(global const float* a, global const float* b, global float* c, int n) {\n"
    "    local float a_tile[16][16], b_tile[16][16];\n"
    "    const int x = get_local_id(0), y = get_local_id(1), row = get_global_id(1), column = get_global_id(0);\n"
    "    float sum = 0;\n"
    "    for (int start = 0; start < n; start += 16) {\n"
    "        a_tile[y][x] = a[row * n + start + x];\n"
    "        b_tile[y][x] = b[(start + y) * n + column];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        for (int i = 0; i < 16; ++i) sum += a_tile[y][i] * b_tile[i][x];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    c[row * n + column] = sum;\n"
    "}\n"
    "kernel void saxpy(float a, global const float* x, global float* y, int n) {\n"
    "    const int i = get_global_id(0);\n"
    "    if (i < n) y[i] += a * x[i];\n"
    "}\n";

static cl_int status;

static void check(cl_int result, const char* call) {
    if (result == CL_SUCCESS && status == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with %d\n", call, result ? result : status);
    exit(1);
}
#define CHECK(call) check((call), #call)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char** arguments) {
    if (count != 4) return 2;
    const int is_product = strcmp(arguments[1], "product") == 0, n = atoi(arguments[2]), launches = atoi(arguments[3]);
    const size_t len = is_product ? (size_t)n * n : (size_t)n, bytes = len * sizeof(float);
    float* values = malloc(bytes);
    for (size_t i = 0; i < len; ++i) values[i] = 1;

    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, arguments[1], &status);

    const float scale = 2;
    cl_mem buffers[3];
    for (int i = 0; i < 3; ++i) {
        buffers[i] = clCreateBuffer(context, (i < 2 ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE) | CL_MEM_COPY_HOST_PTR, bytes, values, &status);
        CHECK(i == 0 && !is_product ? clSetKernelArg(kernel, 0, sizeof scale, &scale) : clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    }
    CHECK(clSetKernelArg(kernel, 3, sizeof n, &n));

    const size_t grid[2] = {n, n}, block[2] = {is_product ? 16 : 256, 16};
    double fastest = 1e9;
    for (int launch = 0; launch < launches; ++launch) {
        const double start = now();
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1 + is_product, NULL, grid, block, 0, NULL, NULL));
        CHECK(clFinish(queue));
        const double seconds = now() - start;
        if (seconds < fastest) fastest = seconds;
    }

    CHECK(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, bytes, values, 0, NULL, NULL));
    for (size_t i = 0; i < len; ++i) {
        if (values[i] != (is_product ? n : 1 + scale * launches)) {
            fprintf(stderr, "element %zu is %f\n", i, values[i]);
            return 1;
        }
    }
    printf("%f\n", fastest);
    return 0;
}
