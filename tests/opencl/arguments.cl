typedef struct { int count; float scale; } Settings;
typedef uint Index;

constant float offsets[2] = {10, 20};
global int launches = 0;

kernel void kinds(global const float4* x, constant Index* picks, Settings settings, uchar bias, global float* y) {
    const int i = get_global_id(0);
    if (i < settings.count) y[i] = x[picks[i]].w * settings.scale + offsets[i % 2] + bias;
}

// Each work-item gives the sum of what its mirror put in three arrays.
kernel void mirror(local char* a, global int* y, local long* b, int waits) {
    local int own[64];
    const int i = get_local_id(0), other = get_local_size(0) - 1 - i;
    a[i] = i;
    b[i] = 100 * i;
    own[i] = 10000 * i;
    if (waits) barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = a[other] + b[other] + own[other];
}

kernel void count(local int* step, global int* y) {
    *step = offsets[*y % 2];
    *y = launches += *step;
}

kernel __attribute__((reqd_work_group_size(8, 2, 1))) void fixed(global int* y) { y[get_local_linear_id()] = 1; }
