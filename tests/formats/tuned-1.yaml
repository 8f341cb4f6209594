version: 1
id: tuned
description: Found by `sasspatch tune`, for exactly the code under `requires`.
requires: [cba0ad0f35f04d8f, 2d104456597857ae]
produces: [f2d9feb760b5a5b1, 9c20a1b63034fbb1]
steps:
- requires: cba0ad0f35f04d8f
  match:
    address: [0x1020, 0x1040, 0x1060, 0x1080, 0x10a0, 0x10c0, 0x10e0, 0x1100, 0x1140, 0x1160, 0x1180,
      0x11c0, 0x11e0, 0x1200, 0x1260, 0x12c0, 0x12e0, 0x1300, 0x1320, 0x1340, 0x1360, 0x1380, 0x13a0,
      0x13c0, 0x13e0, 0x1400, 0x1420, 0x1440, 0x1460, 0x1480, 0x14a0, 0x14c0, 0x14e0, 0x1500, 0x1520,
      0x1540, 0x1560, 0x1580, 0x15a0, 0x15c0, 0x15e0, 0x1600, 0x1620, 0x1640, 0x1660]
  set:
    yield: false
    reuse: [b]
- requires: cba0ad0f35f04d8f
  match:
    address: [0x1090, 0x1110, 0x12f0]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match: {address: 0xd90}
  move: {up: 1}
- requires: cba0ad0f35f04d8f
  match: {address: 0xdd0}
  move: {up: 4}
- requires: cba0ad0f35f04d8f
  match: {address: 0xdf0}
  move: {up: 5}
- requires: cba0ad0f35f04d8f
  match:
    address: [0x710, 0x790]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match:
    address: [0x740, 0x7c0]
  set: {yield: false}
- requires: cba0ad0f35f04d8f
  match: {address: 0x1160}
  move: {up: 3}
- requires: cba0ad0f35f04d8f
  match: {address: 0xf10}
  move: {up: 2}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xde0, 0x1200]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xef0]
  set:
    reuse: [b]
- requires: cba0ad0f35f04d8f
  match:
    address: [0xf10]
  set:
    reuse: [a, b]
- requires: cba0ad0f35f04d8f
  match: {address: 0xe30}
  move: {up: 7}
- requires: cba0ad0f35f04d8f
  match: {address: 0xe50}
  move: {up: 8}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xdf0]
  set: {stall: 1}
- requires: cba0ad0f35f04d8f
  match: {address: 0x14c0}
  move: {up: 4}
- requires: cba0ad0f35f04d8f
  match: {address: 0x2770}
  move: {down: 1}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xdf0, 0xf70]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xe50, 0xe80]
  set: {yield: false}
- requires: cba0ad0f35f04d8f
  match: {address: 0xdd0}
  move: {down: 8}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xdb0, 0x28a0]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match: {address: 0x940}
  move: {down: 30}
- requires: cba0ad0f35f04d8f
  match: {address: 0x830}
  move: {down: 47}
- requires: cba0ad0f35f04d8f
  match:
    address: [0x830, 0x930]
  set: {stall: 1}
- requires: cba0ad0f35f04d8f
  match:
    address: [0xdd0, 0x1070, 0x11c0, 0x13b0, 0x2b20]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match: {address: 0xe30}
  move: {down: 1}
- requires: cba0ad0f35f04d8f
  match:
    address: [0x1000]
  set: {yield: true}
- requires: cba0ad0f35f04d8f
  match:
    address: [0x12f0]
  set:
    yield: false
    reuse: [b]
- requires: 2d104456597857ae
  match:
    address: [0x11b0, 0x11d0, 0x11f0, 0x1210, 0x1230, 0x1250, 0x1270, 0x1290, 0x12b0, 0x12d0, 0x12f0,
      0x1310, 0x1330, 0x1350, 0x1370, 0x1390, 0x13b0, 0x13d0, 0x13f0, 0x1410, 0x1430, 0x1450, 0x1470,
      0x1490, 0x14b0, 0x14d0, 0x14f0, 0x1510, 0x1530, 0x1550, 0x1570, 0x1590, 0x16c0, 0x1700, 0x1750,
      0x1770, 0x1790, 0x17b0, 0x17f0, 0x1810, 0x1830, 0x1850, 0x1890, 0x18b0, 0x18d0, 0x18f0, 0x1930,
      0x1950, 0x1970, 0x1990, 0x19b0, 0x19d0, 0x19f0, 0x1a10, 0x1a30, 0x1a50, 0x1a70, 0x1a90, 0x1ab0]
  set:
    yield: false
    reuse: [b]
- requires: 2d104456597857ae
  match:
    address: [0x11c0, 0x1200, 0x1240, 0x1280, 0x12c0, 0x1300, 0x1340, 0x1380, 0x13c0, 0x1400, 0x1440,
      0x1820, 0x18c0]
  set: {yield: true}
- requires: 2d104456597857ae
  match: {address: 0x1640}
  move: {down: 3}
- requires: 2d104456597857ae
  match: {address: 0x16b0}
  move: {down: 2}
- requires: 2d104456597857ae
  match: {address: 0x16a0}
  move: {down: 2}
- requires: 2d104456597857ae
  match:
    address: [0x11b0, 0x11f0, 0x1230, 0x1270, 0x12b0, 0x12f0, 0x1330, 0x1370, 0x13b0, 0x13f0, 0x1430,
      0x1470, 0x14b0]
  set: {yield: true}
- requires: 2d104456597857ae
  match:
    address: [0x11c0, 0x1200, 0x1240, 0x1280, 0x12c0, 0x1300, 0x1340, 0x1380, 0x13c0, 0x1400, 0x1440]
  set:
    yield: false
    reuse: [b]
- requires: 2d104456597857ae
  match: {address: 0x1300}
  move: {up: 7}
- requires: 2d104456597857ae
  match:
    address: [0x11b0, 0x1230, 0x1270, 0x1300, 0x1330, 0x13b0, 0x13f0, 0x1430, 0x1470, 0x14b0, 0x1820,
      0x1870, 0x1910]
  set:
    yield: false
    reuse: [b]
- requires: 2d104456597857ae
  match:
    address: [0x1250, 0x1310, 0x16f0, 0x1770, 0x1830, 0x1890]
  set: {yield: true}
- requires: 2d104456597857ae
  match:
    address: [0x18c0]
  set: {yield: false}
- requires: 2d104456597857ae
  match: {address: 0x2ee0}
  move: {up: 1}
- requires: 2d104456597857ae
  match: {address: 0x2f00}
  move: {up: 2}
- requires: 2d104456597857ae
  match: {address: 0x2f20}
  move: {up: 3}
- requires: 2d104456597857ae
  match: {address: 0x1540}
  move: {up: 25}
- requires: 2d104456597857ae
  match: {address: 0xf70}
  move: {up: 2}
