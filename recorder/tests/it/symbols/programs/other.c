// Only link-time optimization can inline this into main.c.
void spin(void);

void across(void) {
    spin();
    __asm__ volatile("nop");
}
