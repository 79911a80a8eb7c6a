# Words that forbid, except or retract something. The lists were written by a model.
# They are matched as whole words, except in scripts that join words. "*" stands for any ending.

# The grammar's languages, without accents. Other readers may not act on these words.
known:
  en: no, not, nope, nah, never, nevermind, none, nothing, nowhere, nobody, neither, nor, cannot,
    dont, dnot, doesnt, didnt, cant, wont, mustnt, shouldnt, shant, isnt, arent, neednt, wouldnt,
    without, except*, exclud*, but, besides, apart from, aside from, other than, rather, instead,
    save for, barring, unless, avoid*, refrain, forbid*, prohibit*, banned, off limits, hands off,
    away from, clear of, alone, untouched, undisturbed, unmoved, leav*, keep*, stay*, remain*,
    spare, skip*, omit*, ignor*, disregard, stop, halt, cancel*, abort, wait, hold on, hold off,
    forget, scratch that, belay, oops, i mean, i meant, second thought*, kidding, joking,
    my mind, take that back, watch out, beware
  es: nunca, jamas, nada, ni, ningun*, tampoco, sin, excepto, salvo, menos, en vez de, en lugar de,
    evit*, prohib*, lejos de, olvid*, espera, quiet*, en paz
  de: nicht*, nie, niemals, nein, kein*, weder, ohne, ausser, ausgenommen, statt, anstatt,
    vermeid*, verboten, weg, lass*, bleib*, stopp, warte, vergiss
  fr: ne, pas, non, jamais, rien, aucun*, sans, sauf, hormis, excepte, au lieu, plutot, interdi*,
    loin de, laiss*, arret*, annul*, oubli*, attends

# Other languages. No word here may be a common word of the four above.
# A reading is acted on without a yes only if the words hold one of the "orders".
other:
  it:
    negations: senza, tranne, eccetto, fuorché, nessun*, niente, invece, anzi, vietato, lascia*,
      annulla, aspetta, fermati
    orders: metti*, prendi*, sposta*, posiziona, indica, afferra, solleva, impila, ordina, scambia
  pt:
    negations: não, nao, nenhum*, exceto, sem, proibido, deixe, deixa, esqueça, esquece
    orders: coloque, coloca, ponha, põe, pegue, pega, mova, aponte, empilhe, troque
  nl:
    negations: niet, niets, geen, nooit, nee, behalve, zonder, laat, blijf, vermijd, in plaats van
    orders: leg, zet, pak, plaats, verplaats, wijs, stapel, sorteer
  sv, da, no:
    negations: inte, ikke, aldrig, aldri, ingen, inget, nej, utom, förutom, utan, uden, uten,
      undtagen, unntatt, undvik, undgå, unngå, låt, lad være, la være
    orders: lägg, læg, legg, ställ, sett, sæt, flytta, flyt, flytt, plocka, peka
  fi:
    negations: älä, älkää, paitsi, ilman, jätä, vältä, ei saa, eikä
    orders: laita, siirrä, nosta, aseta, osoita
  pl, cs:
    negations: nigdy, oprócz, poza, bez, zamiast, zostaw, unikaj, żadn*, nikdy, kromě, nedáv*,
      nedej, nedotýk*, nepokl*, neber, nehýb*, nesah*, nech
    orders: włóż, połóż, podnieś, przenieś, wskaż, weź, dej, polož, vlož, zvedni, vezmi
  ro, hu:
    negations: nu, niciodată, fără, în afară, nem, soha, kivéve, nélkül, helyett, tilos
    orders: pune, mută, ridică, tedd, vedd, rakd
  tr:
    negations: değil, hariç, dışında, sakın, asla, hayır, yerine, yasak, koyma*, dokunma*, almayın,
      almadan, taşıma*, kaldırma*, oynatma*, elleme*, vazgeç*
    orders: koy, koyun, kaldır, taşı, göster, yerleştir
  id:
    negations: jangan, tidak, bukan, kecuali, tanpa, dilarang, biarkan, batal, batalkan
    orders: letakkan, taruh, masukkan, ambil, pindahkan
  vi:
    negations: đừng, không, chớ, trừ, cấm
    orders: đặt, bỏ, lấy, nhặt
  ru, uk:
    negations: не, нет, ні, ни, нельзя, никогда, ніколи, кроме, крім, окрім, без, вместо, замість,
      оставь*, залиш*, запре*, отмен*, стоп
    orders: положи*, поставь*, возьми*, подними*, перемести*, переложи*, укажи*, покажи*, поклад*,
      візьми
  el:
    negations: μη, μην, δεν, όχι, ποτέ, εκτός, χωρίς, άσε, άφησε
    orders: βάλε, πάρε, σήκωσε, δείξε
  ar, fa:
    negations: لا, ولا, لن, ليس, إلا, الا, عدا, باستثناء, بدون, دون, ممنوع, إياك, اترك*, نه, نکن*,
      نگذار*, نذار*, نزن*, جز, بجز
    orders: ضع, التقط, ارفع, انقل, خذ, بگذار, بردار
  he:
    negations: אל, ואל, לא, ולא, בלי, חוץ, מלבד, אסור
    orders: שים, הנח, הרם, קח
  hi:
    negations: मत, नहीं, न, ना, बिना, छोड़*, सिवा*, अलावा
    orders: रखो, रखें, डालो, उठाओ
  zh:
    negations: 不, 别, 別, 勿, 莫, 没, 沒, 非, 甭, 禁, 除, 以外, 之外, 避, 算了, 取消, 停, 留, 远离
    orders: 放, 拿, 抓, 移, 指, 捡, 叠
  ja:
    negations: ない, なく, ません, ずに, るな, くな, すな, つな, やめ, だめ, ダメ, 駄目, いや, そのまま
    orders: 置いて, 入れて, 取って, 持ち上げて, 動かして, 乗せて
  ko:
    negations: 지 마, 지마, 말고, 말아, 말 것, 않, 안 돼, 안돼, 아니, 빼고, 제외, 금지, 없이, 취소, 그대로
    orders: 넣어, 놓아, 놔, 집어, 옮겨, 올려
  th:
    negations: อย่า, ไม่, ห้าม, ยกเว้น
    orders: วาง, หยิบ, ใส่, ย้าย
