"""Small documents of each kind. The stored fixtures were cut from these, so they must not change."""


def prose(sentences, subject="pump"):
    return " ".join(f"The {subject} number {i} needs a yearly check." for i in range(sentences))


TABLE_HEAD = "| Part | Advice |\n|---|---|\n"
ROWS = [f"| valve {i} | Oil it. Then wait. |" for i in range(20)]
FENCE = "```python\n# comment\ndef start(pump):\n    pump.prime()\n\n    return pump.run()\n```"
LIST = "- Close the valve.\n- Drain the tank.\n  - Use a bucket.\n- Open the lid."
TABLE = TABLE_HEAD + "\n".join(ROWS)

GUIDE = f"""---
title: Pump guide
tags: [water, repair]
updated: 2024-01-02
---
# Guide

{prose(3, "tank")}

## Install

{prose(5)}

{FENCE}

### Linux

Run apt.

### Mac

Run brew.

## Service

{prose(12, "seal")}

{LIST}

## Parts

{TABLE}
"""

FAQ = f"""# Help

## Billing

Q: How do I pay?
A: By card.
Q: Can I get a
refund?
A: {prose(14, "receipt")}

**Where are you?**

In Oslo.

## Shipping

### How long does it take? {{#time}}

Two days.

#### Abroad

A week.
"""

API = f"""# Shop API

All calls need a key.

## Users

### GET /users

Lists them.

#### Parameters

| Name | Type |
|---|---|
| limit | int |

### `POST /users/{{id}}`

{prose(14, "field")}

### Delete a user

```http
DELETE /users/{{id}}
```

## Orders

GET /orders
Lists them.

POST /orders
Places one.

## Client

### `client.get(url, timeout=3) -> Response`

Fetches a page.
"""

LANGUAGES = {
    "English": ["The pump doesn't start.", "Is it plugged in?"],
    "German": ["Die Größe ändert sich am 3. Mai.", "Übermorgen prüfen wir das."],
    "French": ["L’été, la pompe s’arrête.", "Où est la clé ?"],
    "Turkish": ["İçerideki pompa çalışmıyor.", "Işığı açar mısın?"],
    "Vietnamese": ["Máy bơm không chạy.", "Hãy kiểm tra nguồn điện."],
    "Russian": ["Насос не работает.", "Проверьте питание!"],
    "Greek": ["Η αντλία δεν λειτουργεί.", "Ελέγξτε το ρεύμα."],
    "Hebrew": ["המשאבה לא פועלת.", "בדקו את החשמל."],
    "Arabic": ["هل تعمل المضخة؟", "افحص الكهرباء."],
    "Hindi": ["पंप नहीं चल रहा है।", "बिजली की जाँच करें।"],
    "Bengali": ["পাম্প চলছে না।", "বিদ্যুৎ পরীক্ষা করুন।"],
    "Thai": ["ปั๊มน้ำไม่ทำงาน", "กรุณาตรวจสอบไฟฟ้า"],
    "Chinese": ["他说：“水泵坏了。”", "请检查电源！"],
    "Japanese": ["ポンプが動きません。", "電源を確認しましたか？"],
    "Korean": ["펌프가 작동하지 않습니다.", "전원을 확인하세요."],
}


def in_language(name):
    return ("" if name in ("Chinese", "Japanese") else " ").join(LANGUAGES[name])


PROSE_STRUCTURES = ("text", "markdown", "tutorial", "faq", "api_reference", "sentences", "pages")
