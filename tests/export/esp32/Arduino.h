// A stand-in for what the sketch uses of Arduino. It runs one turn of the loop.
#include <cstdio>
#include <cstdlib>

struct {
  void begin(long) {}
  template <class... Values>
  void printf(const char* format, Values... values) {
    std::printf(format, values..., 0);
  }
} Serial;

inline bool psramFound() { return true; }
inline unsigned long millis() { return 0; }
inline void delay(unsigned long) {}

void setup();
void loop();
int main() { setup(), loop(); }
