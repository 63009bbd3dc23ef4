<?xml version="1.0"?>
<opencv_storage>
<cascade>
<stageType>BOOST</stageType>
<featureType>LBP</featureType>
<height>16</height>
<width>16</width>
<stageParams>
<boostType>GAB</boostType>
<minHitRate>0.9</minHitRate>
<maxFalseAlarm>0.25</maxFalseAlarm>
<weightTrimRate>0.98</weightTrimRate>
<maxDepth>1</maxDepth>
<maxWeakCount>30</maxWeakCount>
</stageParams>
<featureParams>
<maxCatCount>256</maxCatCount>
<featSize>1</featSize>
</featureParams>
<stageNum>6</stageNum>
<stages>
<_>
<maxWeakCount>1</maxWeakCount>
<stageThreshold>0.5003492</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 25 -1 -1 2013265919 2013265919 2013265919 33554431 569376767 21704703</internalNodes><leafValues>-0.6705148 0.5003492</leafValues></_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>6</maxWeakCount>
<stageThreshold>-0.35127893</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 23 497295424 -182447916 -1253015588 -168430084 -1406924768 -202548 -12257793 -2228996</internalNodes><leafValues>-0.5263158 0.41916168</leafValues></_>
<_><internalNodes>0 -1 10 -223968640 -387404916 -139466112 -68222978 -256847808 -102695728 -235537327 -33554960</internalNodes><leafValues>-0.6521052 0.3124265</leafValues></_>
<_><internalNodes>0 -1 12 -68820832 -67116896 -1431797600 -16705 -925005688 -2127224 -414048 -278</internalNodes><leafValues>-0.58770823 0.3471301</leafValues></_>
<_><internalNodes>0 -1 43 -4158784 -62742 -156594935 -4982614 -169683840 -4470648 -712472568 -5584760</internalNodes><leafValues>-0.5232138 0.40133542</leafValues></_>
<_><internalNodes>0 -1 19 926692454 -143400731 -179006129 -280713480 -953530548 -1384706590 -1853860353 -672960</internalNodes><leafValues>-0.3822348 0.5671989</leafValues></_>
<_><internalNodes>0 -1 20 616627669 1441858784 -188680747 -170527279 364969983 -393229 2076246003 -3015757</internalNodes><leafValues>-0.43644786 0.4609114</leafValues></_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>10</maxWeakCount>
<stageThreshold>-0.6952509</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 41 -673753697 -5145191 1163085077 -581876271 1576873949 -34209795 1567694128 -571354036</internalNodes><leafValues>-0.41363636 0.43630138</leafValues></_>
<_><internalNodes>0 -1 33 -1060810671 269798592 -842670635 -4202497 -268435463 -12592 -1 -1</internalNodes><leafValues>-0.4210565 0.40465784</leafValues></_>
<_><internalNodes>0 -1 28 -1 -319815681 -40961 1568660991 1599540477 1966542301 -45105 1568628191</internalNodes><leafValues>-0.56956965 0.30595806</leafValues></_>
<_><internalNodes>0 -1 18 -998188028 -51317696 -842187969 1465892124 -521375761 -61270289 145435643 1075776063</internalNodes><leafValues>-0.42415887 0.41427764</leafValues></_>
<_><internalNodes>0 -1 24 -1844443584 -55409472 -184485942 -587137920 -260984800 -17307419 -15664120 -36569880</internalNodes><leafValues>-0.6162732 0.26832354</leafValues></_>
<_><internalNodes>0 -1 13 -536281903 -92472079 -11733805 -33554949 -1543477600 -838009108 -5573791 -33554961</internalNodes><leafValues>-0.41530433 0.3855469</leafValues></_>
<_><internalNodes>0 -1 27 848450443 -11073711 537668234 -1105252769 1595216129 -598466447 1833175040 -820541419</internalNodes><leafValues>-0.44609264 0.44008803</leafValues></_>
<_><internalNodes>0 -1 1 135280708 -444006720 -667776871 -260003704 -1375666927 -31261165 -138685031 -88345703</internalNodes><leafValues>-0.4787777 0.3545204</leafValues></_>
<_><internalNodes>0 -1 7 -67091456 -352378710 -5378560 -1073746417 -38208504 -50487128 -13828312 -269636936</internalNodes><leafValues>-0.60452884 0.26858136</leafValues></_>
<_><internalNodes>0 -1 30 1178910720 -733952828 -538129240 -3735826 2147345400 -34671408 -6162 -33557039</internalNodes><leafValues>-0.56342626 0.28694817</leafValues></_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>10</maxWeakCount>
<stageThreshold>-0.58073884</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 6 1960595704 953972829 353110028 252513487 1351483630 -1115103795 227016968 218956239</internalNodes><leafValues>-0.47995445 0.37557933</leafValues></_>
<_><internalNodes>0 -1 8 -1136852956 -591593428 -63368 -54678 -857931640 -572716920 -539292933 -62785</internalNodes><leafValues>-0.53561205 0.29702023</leafValues></_>
<_><internalNodes>0 -1 4 1086360206 -51000598 1891706502 -258909566 43656 1595141770 976994223 1494479603</internalNodes><leafValues>-0.40452743 0.40317422</leafValues></_>
<_><internalNodes>0 -1 45 -285171448 1459880209 -979132414 1974451630 -40042610 1141177480 1355341992 -570954515</internalNodes><leafValues>-0.3599778 0.4364033</leafValues></_>
<_><internalNodes>0 -1 16 44212384 -261031190 -1431691232 -1145849158 -72631638 -89459982 -92212496 -87360790</internalNodes><leafValues>-0.54707336 0.2835087</leafValues></_>
<_><internalNodes>0 -1 3 -2000637824 -1057824588 -83820672 -256051808 -391065472 -85657396 -491587038 -17498155</internalNodes><leafValues>-0.6694025 0.24496531</leafValues></_>
<_><internalNodes>0 -1 32 -1465866016 -252642079 -1434417536 -2001711998 -1162674462 -1141178374 -1903678 -852566</internalNodes><leafValues>-0.27706024 0.5523039</leafValues></_>
<_><internalNodes>0 -1 26 -1142555649 157663231 1005583359 1432879103 1609564159 1346556413 1024458623 218496789</internalNodes><leafValues>-0.5578461 0.3079441</leafValues></_>
<_><internalNodes>0 -1 5 -206376782 -251594568 319182860 1393029141 -774057896 -213845507 122504909 51375855</internalNodes><leafValues>-0.38025954 0.4186145</leafValues></_>
<_><internalNodes>0 -1 42 936643852 1997737005 1449073885 -1283740869 1968449664 -13295183 -61014868 -143187958</internalNodes><leafValues>-0.4844372 0.3362329</leafValues></_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>10</maxWeakCount>
<stageThreshold>-1.3173826</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 14 -145358977 50397457 -1357775489 167772752 -8388737 -335524587 -45023745 -1476334307</internalNodes><leafValues>-0.4827586 0.3043478</leafValues></_>
<_><internalNodes>0 -1 29 -1 1971290111 2147483647 1440570879 -1 51849215 53739519 197119</internalNodes><leafValues>-0.64628255 0.21620601</leafValues></_>
<_><internalNodes>0 -1 36 -252390784 -252256556 -68357116 -1193541632 -252390784 -50405668 -235998068 -83956532</internalNodes><leafValues>-0.55422986 0.2596064</leafValues></_>
<_><internalNodes>0 -1 39 -834665920 -806385080 -88024507 -721196 -272686552 -269963384 -54 -1540152</internalNodes><leafValues>-0.5344016 0.29146644</leafValues></_>
<_><internalNodes>0 -1 37 -36383311 -1082073632 833623450 -1279600227 -716153640 -1414655525 286461963 724500891</internalNodes><leafValues>-0.35074055 0.41783684</leafValues></_>
<_><internalNodes>0 -1 44 -254222166 -78054485 130599370 454230027 -1327574531 -36053559 299581643 -1717587701</internalNodes><leafValues>-0.30122188 0.50668573</leafValues></_>
<_><internalNodes>0 -1 17 -67375105 -815796225 -2097107463 50368270 -842347014 -301675009 -3876550 -133890069</internalNodes><leafValues>-0.33972782 0.4512233</leafValues></_>
<_><internalNodes>0 -1 9 -2131746080 -135191840 -5048399 -262223 -844600135 -50824007 -1380256839 -327751</internalNodes><leafValues>-0.47669607 0.30038783</leafValues></_>
<_><internalNodes>0 -1 41 -83962441 -33956361 -1067691963 -1069263540 -791152747 -33816585 1431633925 -51060961</internalNodes><leafValues>-0.4354868 0.37716004</leafValues></_>
<_><internalNodes>0 -1 22 4473973 1026784767 1682210679 -176108289 135626717 -589439779 1372389341 -253895460</internalNodes><leafValues>-0.4825649 0.34722912</leafValues></_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>11</maxWeakCount>
<stageThreshold>-1.1013833</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 31 19071795 14942439 -2086207474 254807948 -148757744 -1595135380 -1347782674 -1383530808</internalNodes><leafValues>-0.56752336 0.22658582</leafValues></_>
<_><internalNodes>0 -1 40 -357914454 52439994 -362103156 1885386880 -357914197 -1423004742 -82 -274</internalNodes><leafValues>-0.5512213 0.21715397</leafValues></_>
<_><internalNodes>0 -1 21 -156571102 -1330893086 -4457936 -138691354 1913733632 -51317428 -51716672 -22348604</internalNodes><leafValues>-0.5250029 0.26289743</leafValues></_>
<_><internalNodes>0 -1 0 -1651202027 863436919 -1913286795 91492932 -1108018443 1560264951 -1912630281 403046918</internalNodes><leafValues>-0.48269644 0.2904301</leafValues></_>
<_><internalNodes>0 -1 2 -951775122 -539361298 -410742262 1149281152 563 -977146238 -186473822 1475806114</internalNodes><leafValues>-0.3896433 0.37010345</leafValues></_>
<_><internalNodes>0 -1 34 -15503344 272666688 -62947555 1026211140 -65013551 -31392311 -29579326 -196660</internalNodes><leafValues>-0.454192 0.30653846</leafValues></_>
<_><internalNodes>0 -1 11 -146362621 -5638112 2009088393 -18154774 -1144866270 -1180032 -235448429 -218496</internalNodes><leafValues>-0.3365447 0.38375288</leafValues></_>
<_><internalNodes>0 -1 38 -950808747 -548252336 1331054559 2132138560 1432168399 -547688838 -540409137 -599012786</internalNodes><leafValues>-0.3659592 0.41044223</leafValues></_>
<_><internalNodes>0 -1 15 -254227395 -335610435 64255 200081407 -924791051 -807088130 -1027538949 -70844434</internalNodes><leafValues>-0.38603252 0.37794155</leafValues></_>
<_><internalNodes>0 -1 23 1043103576 2000703829 1944780536 -774505020 -42547874 -1208618380 -859243456 -1278937899</internalNodes><leafValues>-0.5705702 0.28148413</leafValues></_>
<_><internalNodes>0 -1 35 -322899744 -185277376 219283313 454262805 -1897333508 50315856 -1945112737 34572811</internalNodes><leafValues>-0.3973005 0.3539793</leafValues></_>
</weakClassifiers>
</_>
</stages>
<features>
<_><rect>0 1 4 5</rect></_>
<_><rect>0 1 5 3</rect></_>
<_><rect>0 7 1 3</rect></_>
<_><rect>0 9 4 2</rect></_>
<_><rect>0 10 1 2</rect></_>
<_><rect>0 13 2 1</rect></_>
<_><rect>0 13 4 1</rect></_>
<_><rect>1 5 2 2</rect></_>
<_><rect>1 7 3 2</rect></_>
<_><rect>1 8 3 2</rect></_>
<_><rect>1 9 5 2</rect></_>
<_><rect>2 0 2 4</rect></_>
<_><rect>2 6 2 3</rect></_>
<_><rect>2 7 3 3</rect></_>
<_><rect>2 9 1 2</rect></_>
<_><rect>2 9 2 2</rect></_>
<_><rect>3 0 2 3</rect></_>
<_><rect>3 9 1 2</rect></_>
<_><rect>4 0 1 1</rect></_>
<_><rect>4 0 4 4</rect></_>
<_><rect>4 1 2 3</rect></_>
<_><rect>4 1 3 2</rect></_>
<_><rect>4 1 3 3</rect></_>
<_><rect>4 1 4 3</rect></_>
<_><rect>4 2 4 2</rect></_>
<_><rect>4 3 3 3</rect></_>
<_><rect>4 4 3 4</rect></_>
<_><rect>4 4 4 4</rect></_>
<_><rect>4 5 2 3</rect></_>
<_><rect>4 5 3 1</rect></_>
<_><rect>5 9 3 2</rect></_>
<_><rect>6 2 1 1</rect></_>
<_><rect>6 7 1 1</rect></_>
<_><rect>6 9 2 2</rect></_>
<_><rect>6 10 2 1</rect></_>
<_><rect>7 0 2 1</rect></_>
<_><rect>7 7 3 3</rect></_>
<_><rect>8 13 1 1</rect></_>
<_><rect>9 2 2 2</rect></_>
<_><rect>9 2 2 3</rect></_>
<_><rect>9 6 1 3</rect></_>
<_><rect>9 9 2 2</rect></_>
<_><rect>10 2 2 4</rect></_>
<_><rect>10 4 1 4</rect></_>
<_><rect>10 13 2 1</rect></_>
<_><rect>13 11 1 1</rect></_>
</features>
<traincascade>
<formatVersion>1</formatVersion>
<margin>1 1</margin>
<scoreThreshold>33.0</scoreThreshold>
<objectSizes>44 44 112 112</objectSizes>
<bestNeighbors>12</bestNeighbors>
<imageHashes>130075441 248369800 279008246 374312668 384184024 390704094 412712728 421727347 551065673 606865213 867015141 868858326 910865873 914981568 926442995 927205488 955860758 960140878 1062609383 1232359071 1377461644 1405573696 1410597515 1454959006 1487654834 1609148539 1675614436 1943106071 2071341614 2074056284 2098803290 2100602221</imageHashes>
</traincascade>
</cascade>
</opencv_storage>
