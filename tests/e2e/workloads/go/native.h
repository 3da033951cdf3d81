#pragma once

/* Of the whole process. A nap counts too. */
long native_cpu_ms(void);

void native_spin(void);
void native_call_back(void);
void native_thread(void);
void native_nap(void);
void native_allocate(void);
